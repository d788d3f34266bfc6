{% from "macros.sql" import of, summed, units_with_events, with_history %}
{% if running_totals %}
{% set unit_keys = ["slot", "unit_key", "is_planned"] %}
{% if picks_units %}
-- Each unit's totals before the days being read.
nl_earlier AS (
    SELECT
{{ summed(running_totals) -}}
{{ "        " }}{{ of("u", unit_keys, named=True) }}
{{ units_with_events("nl_units", delay, same_experiment) }} AND u.is_active = 1 AND e.event_day < u.first_day
    GROUP BY {{ of("u", unit_keys) }}
),

{% set keys = ["unit_key", "first_day", "last_day", "timed_from"] + (["experiment_id"] if same_experiment else []) %}
-- An event adds the same to all the experiments that its unit entered long ago, so it is added up once for them.
-- Here the shared time stands in for the first exposure's.
nl_entries AS (
    SELECT DISTINCT {{ of("u", keys, named=True) }}, u.timed_from AS first_time, {{ clock.day_of("u.timed_from") }} AS entry_day
    FROM nl_units u
    WHERE u.is_active = 1
),

-- What each of the days being read adds to a unit's totals.
{% set units, day = "nl_entries", "e.event_day" %}
{% else %}
-- What each day adds to a unit's totals. All days before those being read become day 0, since only their sum is needed.
{% set units, keys, day = "nl_units", unit_keys, "CASE WHEN e.event_day < u.first_day THEN 0 ELSE e.event_day END" %}
{% endif %}
nl_unit_days AS (
    SELECT
        {{ of("u", keys, named=True) }}, {{ day }} AS day_key,
{{ summed(running_totals) -}}
{{ "        " }}MIN(e.fault) AS fault
{{ units_with_events(units, delay, same_experiment) }} AND e.event_day <= u.last_day
{% if picks_units %}
        AND e.event_day >= u.first_day AND e.event_day >= {{ first_day | number }}
{% endif %}
    GROUP BY {{ of("u", keys) }}, {{ day }}
),

nl_running AS (
    SELECT
        r.*
{%- for total in running_totals %},
        SUM(r.{{ total.name }}) OVER (
            PARTITION BY {{ of("r", keys) }} ORDER BY r.day_key ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW
        ) AS running_{{ total.name }}
{%- endfor %}

    FROM nl_unit_days r
),

-- A unit's totals at the end of each day, and before it. One that goes from 30 to 50 adds 20 to the sum, and
-- 2,500 - 900 to the squares.
nl_steps AS (
{% call with_history("nl_units", unit_columns, history_totals) %}
{% for total in running_totals %}
{% set so_far = "d.running_" ~ total.name ~ (" + COALESCE(b.%s, 0)" % total.name if picks_units else "") %}
        {{ so_far }} AS {{ total.name }},
        {{ so_far }} - d.{{ total.name }} AS {{ total.name }}_before,
{% endfor %}
        d.day_key AS day_key,
        d.day_key - u.entry_day AS age,
        d.fault AS fault
{%- endcall %}
{% if picks_units %}
    LEFT JOIN nl_earlier b ON {% for key in unit_keys %}b.{{ key }} = u.{{ key }}{{ " AND " if not loop.last }}{% endfor %}

{% endif %}
    JOIN nl_running d ON {% for key in keys %}d.{{ key }} = u.{{ key }}{{ " AND " if not loop.last }}{% endfor %}

{% if not picks_units %}
    WHERE d.day_key > 0
{% endif %}
),

{% endif %}
