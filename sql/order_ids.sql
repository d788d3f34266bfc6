{# By day: the order ids, those with several prices, which marks line items, and those that may have come twice.
   With `only_whether`, just whether any id has several rows, which is far quicker. #}
{% set orders %}
    FROM (
        SELECT
            {{ order_id }} AS order_key,
            {{ unit }} AS unit_key,
            {{ clock.day }} AS day_key,
            CASE WHEN {{ amount }} > 0 THEN {{ amount }} END AS price,
            CASE WHEN {{ amount }} < 0 THEN 1 ELSE 0 END AS is_refund
        FROM {{ rows.sql }} t
        WHERE {{ rows.where }} AND NOT ({{ clock.missing }}) AND {{ order_id }} IS NOT NULL
    ) r
{%- endset %}
{% if only_whether %}
SELECT COUNT(*) - COUNT(DISTINCT r.order_key) AS further_rows
{{ orders }}
{% else %}
SELECT o.day_key, COUNT(*) AS order_ids, SUM(o.has_several_prices) AS with_several_prices, SUM(o.may_repeat) AS repeated
FROM (
    SELECT
        MIN(r.day_key) AS day_key,
        CASE WHEN MIN(r.price) < MAX(r.price) AND MIN(r.unit_key) = MAX(r.unit_key) THEN 1 ELSE 0 END AS has_several_prices,
        -- An order and one refund are no repeat.
        CASE WHEN SUM(r.is_refund) > 1 OR SUM(1 - r.is_refund) > 1 THEN 1 ELSE 0 END AS may_repeat
{{ orders }}
    GROUP BY r.order_key
) o
GROUP BY o.day_key
{% endif %}
