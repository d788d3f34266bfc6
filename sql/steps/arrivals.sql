{% from "macros.sql" import with_history %}
-- The units first exposed on the days being read.
nl_arrivals AS (
{% call with_history("nl_units", unit_columns, history_totals) %}
        u.entry_day AS day_key,
        {{ covariate_fault }} AS fault
{%- endcall %}
    WHERE u.entry_day >= u.first_day
),

-- The units that first saw a second variant on those days.
nl_crossings AS (
    SELECT
        c.slot AS slot, {{ clock.day_of("c.crossed_time") }} AS day_key, c.arm AS arm, {{ phase_at("c.first_time") }} AS phase,
{% for _ in segments %}
        '' AS segment_{{ loop.index }},
{% endfor %}
        {{ no_number }} AS fault
    FROM (
        SELECT r.slot, r.arm, r.first_time, MIN(r.seen_time) AS crossed_time
        FROM nl_ranked r
        WHERE r.is_planned = 1 AND r.seen_arm <> r.arm
{% if window_seconds %}
            AND r.seen_time - r.first_time < {{ window_seconds }}
{% endif %}
        GROUP BY r.slot, r.unit_key, r.arm, r.first_time
    ) c
    JOIN nl_plan p ON p.slot = c.slot
    WHERE c.crossed_time >= p.read_from AND c.crossed_time < p.read_until
)
