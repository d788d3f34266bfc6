{% for table in event_tables %}
{% set name = "nl_table_%d" % loop.index %}
{% include "steps/table.sql" %}
{% if table.order_id %}
-- A unit's rows with the same order id and amount count once, at their earliest time. Refunds must share a day too.
{{ name }}_repeats AS (
    SELECT
        r.*,
        ROW_NUMBER() OVER (
            PARTITION BY r.order_key, r.unit_key, {{ comparable("r.order_amount") }}, CASE WHEN r.order_amount < 0 THEN {{ comparable("r.event_day") }} END
            ORDER BY r.event_time{% for column in table.columns %}, r.{{ column }} DESC{% endfor %}

        ) AS delivery,
        COUNT(*) OVER (PARTITION BY r.order_key) AS rows_of_id,
        COUNT(r.order_amount) OVER (PARTITION BY r.order_key) AS amounts_of_id,
        MIN(r.unit_key) OVER (PARTITION BY r.order_key) AS first_unit,
        MAX(r.unit_key) OVER (PARTITION BY r.order_key) AS last_unit
    FROM {{ name }} r
),

{{ name }}_once AS (
    SELECT
        r.unit_key, r.event_time, r.event_day{% for column in table.columns %}, r.{{ column }}{% endfor %},
        -- The further lines of an order may leave its amount empty.
        CASE WHEN r.order_amount IS NOT NULL OR r.order_key IS NULL OR r.amounts_of_id = 0 THEN r.fault END AS fault
    FROM {{ name }}_repeats r
    WHERE r.delivery = 1
        OR r.order_key IS NULL
        OR r.order_amount IS NULL
        -- An id that several buyers share is a placeholder, such as "(not set)".
        OR (r.first_unit <> r.last_unit AND r.rows_of_id >= {{ placeholder_rows }})
),

{% endif %}
{% endfor %}
nl_events AS (
{% for table in event_tables %}
{% if not loop.first %}
    UNION ALL
{% endif %}
    SELECT
        e.unit_key,
{% if table.experiment %}
        e.experiment_id,
{% endif %}
        {{ "e.event_time" if table.is_timed else no_number }} AS exact_time,
        e.event_day,
{% for column in event_columns %}
{% if column in table.columns %}
        CASE WHEN e.fault IS NULL THEN e.{{ column }} ELSE 0 END AS {{ column }},
{% else %}
        {{ zero }} AS {{ column }},
{% endif %}
{% endfor %}
        e.fault
    FROM nl_table_{{ loop.index }}{{ "_once" if table.order_id }} e
    -- In a table of visits, most rows add nothing.
    WHERE {% for column in table.columns %}e.{{ column }} <> 0 OR {% endfor %}e.fault IS NOT NULL
{% endfor %}
),

