{# What a table holds in each hour, and which of its rows cannot be counted. It is the first query of a night. #}
SELECT
    s.hour_key,
    s.lacks,
    CASE WHEN s.lacks IS NOT NULL THEN s.experiment_id END AS owner_id,
    COUNT(*) AS source_rows,
    {{ clock.extreme("MIN", "s.time_value") }} AS first_written,
    {{ clock.extreme("MAX", "s.time_value") }} AS last_written,
    {{ "MAX(s.odd_id)" if odd_id else 0 }} AS has_odd_ids,
    {{ "MAX(s.grouped_id)" if grouped_id else 0 }} AS has_grouped_ids,
    {{ "MIN(s.experiment_id)" if wants_ids else "NULL" }} AS first_id,
    {{ "MAX(s.experiment_id)" if wants_ids else "NULL" }} AS last_id
{%- for _ in numbers %},
    SUM(CASE WHEN ABS(s.number_{{ loop.index }}) < 1e100 THEN ABS(s.number_{{ loop.index }}) ELSE 0 END) AS total_{{ loop.index }}
{%- endfor %}

FROM (
    SELECT
        {{ clock.hour_key }} AS hour_key,
        {{ clock.column }} AS time_value,
        CASE
{% if clock.unreadable %}
            WHEN {{ clock.unreadable }} THEN 'format'
{% endif %}
            WHEN {{ clock.missing }} THEN 'time'
{% for role, is_lacking in lacks.items() %}
            WHEN {{ is_lacking }} THEN '{{ role }}'
{% endfor %}
        END AS lacks,
{% for number in numbers %}
        {{ number }} AS number_{{ loop.index }},
{% endfor %}
{% if odd_id %}
        CASE WHEN {{ odd_id }} THEN 1 ELSE 0 END AS odd_id,
{% endif %}
{% if grouped_id %}
        CASE WHEN {{ grouped_id }} THEN 1 ELSE 0 END AS grouped_id,
{% endif %}
        {{ experiment or "''" }} AS experiment_id
    FROM {{ rows.sql }} t
    WHERE {{ rows.where }}
) s
GROUP BY s.hour_key, s.lacks, CASE WHEN s.lacks IS NOT NULL THEN s.experiment_id END
