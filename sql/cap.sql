{# A percentile of the totals of units that have any. It is taken by rank, since engines' own functions disagree. #}
{% from "macros.sql" import units_with_events %}
{% if basis == "rows" %}
WITH {% include "steps/rows.sql" %},

nl_totals AS (
    SELECT r.{{ counts }} AS counts, r.{{ amount }} AS amount FROM nl_rows r WHERE r.fault IS NULL
)
{% elif basis == "before_start" %}
WITH {% include "steps/events.sql" %}
-- A row for each unit and each period, as long as the test counts for, in which it had an event.
nl_totals AS (
    SELECT SUM(e.{{ counts }}) AS counts, SUM(e.{{ amount }}) AS amount
    FROM nl_events e
    WHERE e.event_day BETWEEN {{ first_day | number }} AND {{ last_day | number }}
    GROUP BY e.unit_key, {{ period }}
)
{% else %}
WITH {% include "steps/plan.sql" %}
{% include "steps/events.sql" %}
{% include "steps/units.sql" %}
nl_totals AS (
    SELECT SUM(e.{{ counts }}) AS counts, SUM(e.{{ amount }}) AS amount
{{ units_with_events("nl_units", delay, same_experiment) }} AND {{ counted }} AND e.event_day <= {{ last_day | number }} AND u.slot = 0
    GROUP BY u.unit_key, u.is_planned
)
{% endif %}

SELECT MIN(v.amount) AS amount, MAX(v.converters) AS converter_count
FROM (
    SELECT r.amount, ROW_NUMBER() OVER (ORDER BY r.amount) AS place, COUNT(*) OVER () AS converters
    FROM nl_totals r
    WHERE r.counts > 0
) v
WHERE v.place * {{ share.denominator }} >= v.converters * {{ share.numerator }}
