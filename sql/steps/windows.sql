{% from "macros.sql" import of, summed, units_with_events, with_history %}
{% if window_totals %}
-- All that a unit did within a window belongs to its day of first exposure.
nl_window_totals AS (
    SELECT
        {{ of("u", unit_columns, named=True) }},
{{ summed(window_totals) -}}
{{ "        " }}MIN(CASE WHEN {{ window_totals.values() | unique | join(" OR ") }} THEN e.fault END) AS fault
{{ units_with_events("nl_units", delay, same_experiment) }} AND e.event_day <= u.last_event_day AND u.entry_day >= u.first_day
    GROUP BY {{ of("u", unit_columns) }}
),

nl_windows AS (
{% call with_history("nl_window_totals", unit_columns, history_totals) %}
{% for total in window_totals %}
        u.{{ total.name }} AS {{ total.name }},
{% endfor %}
        u.entry_day AS day_key,
        u.fault AS fault
{%- endcall %}
),

{% endif %}
