{# Units with ids: from exposures and events to what each day added to the running sums. Each step is in steps/.
   Times are seconds since 1970, and days are days since 1970. #}
{% from "macros.sql" import cuts, group_by, group_columns, numbered %}
WITH {% include "steps/plan.sql" %}
{% include "steps/events.sql" %}
{% include "steps/units.sql" %}
{% include "steps/history.sql" %}
{% include "steps/whole_test.sql" %}
{% include "steps/windows.sql" %}
{% include "steps/arrivals.sql" %}

{# Units are added up for each combination of levels first, so that a further segment does not repeat their sums. #}
{% set levels = numbered("r.segment_", segments) %}
{% for rows, sums in parts.items() %}
{% if not loop.first %}
UNION ALL
{% endif %}
SELECT
{{ group_columns(segments) }},
    MIN(r.lowest_fault) AS first_fault,
    {{ loop.index0 }} AS part_number
{%- for position in range(parts.values() | map("length") | max) %},
    {{ double(combined(sums[position], "r.part_%d" % loop.index) if position < sums | length else "NULL") }} AS sum_{{ loop.index }}
{%- endfor %}

FROM (
    SELECT
        r.slot, r.day_key, r.arm, r.phase{{ levels }},
        MIN(r.fault) AS lowest_fault
{%- for sum in sums %},
        {{ sum.sql }} AS part_{{ loop.index }}
{%- endfor %}

    FROM {{ rows }} r
    GROUP BY r.slot, r.day_key, r.arm, r.phase{{ levels }}
) r
{{ cuts(segments) }}
{{ group_by(segments) }}
{% endfor %}
{{ limit }}
