{% from "macros.sql" import is_among, numbered %}
{% set traits = numbered("r.segment_", segments) ~ numbered("r.covariate_", covariates, 0) %}
{# Exposures, as `t`, each beside its rows of `slots`, as `p`. #}
{% macro exposures(rows, slots, by_unit=False) %}
{% set keys = ([experiment ~ " = p.experiment_id"] if experiment else []) + ([unit ~ " = p.unit_key"] if by_unit else []) %}
        FROM {{ rows.sql }} t
        {{ "JOIN %s p ON %s" % (slots, keys | join(" AND ")) if keys else "CROSS JOIN %s p" % slots }}
        WHERE {{ rows.where }}
            AND {{ unit }} IS NOT NULL AND {{ variant }} IS NOT NULL
{% for condition in exposure_conditions %}
            AND {{ condition }}
{% endfor %}
{% endmacro %}
{# When each unit first saw each variant. One that the plan lacks, such as a flag's "false", is kept apart. #}
{% macro sightings(is_active=None) %}
    SELECT
        r.slot, r.unit_key, r.seen_arm{{ traits }},
        CASE
{% for slots, variants in planned_variants %}
            WHEN r.slot IN ({{ slots }}) AND r.seen_arm IN ({{ variants }}) THEN 1
{% endfor %}
            ELSE 0
        END AS is_planned,
{% if picks_units %}
        {{ is_active }} AS is_active,
{% endif %}
        MIN(r.seen_time) AS seen_time
    FROM (
        SELECT
            p.slot AS slot,
            {{ unit }} AS unit_key,
            {{ variant }} AS seen_arm,
{% for segment in segments %}
            COALESCE({{ segment }}, '') AS segment_{{ loop.index }},
{% endfor %}
{% for covariate in covariates %}
            COALESCE({{ covariate }}, 0) AS covariate_{{ loop.index0 }},
{% endfor %}
{# As a condition of the join, this would make planners expect almost no rows. #}
            CASE WHEN {{ clock.seconds }} >= p.started THEN {{ clock.seconds }} END AS seen_time
{{ caller() }}    ) r
    GROUP BY r.slot, r.unit_key, r.seen_arm{{ traits }}
{% endmacro %}
{% if picks_units %}
-- A unit adds to the days being read only if it is active, which is to have an event on them, or sees a new variant.
nl_active AS (
    SELECT DISTINCT e.unit_key FROM nl_events e WHERE e.event_day >= {{ first_day | number }}
),

-- The others that were exposed on those days. Their earlier exposures show whether the variant is new to them.
nl_inactive AS (
    SELECT DISTINCT r.*
    FROM (
        SELECT p.slot AS slot, p.experiment_id AS experiment_id, p.started AS started, {{ unit }} AS unit_key
{{ exposures(recent_rows, "nl_plan") }}            AND {{ clock.seconds }} >= p.read_from AND {{ clock.seconds }} < p.read_until
    ) r
    WHERE {{ is_among("nl_active", ["unit_key"], by_row_value, False) }}
),

nl_inactive_sightings AS (
{% call sightings(0) %}{{ exposures(all_rows, "nl_inactive", True) }}{% endcall %}
),

-- Those of them that saw a new variant.
nl_new AS (
    SELECT r.slot, r.unit_key FROM nl_inactive_sightings r JOIN nl_plan p ON p.slot = r.slot WHERE r.seen_time >= p.read_from
),

nl_sightings AS (
{% call sightings(1) %}{{ exposures(all_rows, "nl_plan") }}            AND {{ unit }} IN (SELECT a.unit_key FROM nl_active a)
{% endcall %}
    UNION ALL
    SELECT r.* FROM nl_inactive_sightings r WHERE {{ is_among("nl_new", ["slot", "unit_key"], by_row_value) }}
),
{% else %}
nl_sightings AS (
{% call sightings() %}{{ exposures(all_rows, "nl_plan") }}{% endcall %}
),
{% endif %}

-- Each sighting beside its unit's first. Ties go to the name that sorts first.
{% set in_order = "PARTITION BY r.slot, r.unit_key, r.is_planned ORDER BY r.seen_time, r.seen_arm" ~ traits %}
nl_ranked AS (
    SELECT
        r.*,
        ROW_NUMBER() OVER ({{ in_order }}) AS sighting,
        FIRST_VALUE(r.seen_arm) OVER ({{ in_order }} ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW) AS arm,
        FIRST_VALUE(r.seen_time) OVER ({{ in_order }} ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW) AS first_time
    FROM nl_sightings r
    WHERE r.seen_time IS NOT NULL
),

nl_units AS (
    SELECT
        r.slot AS slot, r.unit_key AS unit_key, r.is_planned AS is_planned, r.arm AS arm{{ traits }},
        r.first_time AS first_time,
        {{ clock.day_of("r.first_time") }} AS entry_day,
        {{ phase_at("r.first_time") }} AS phase,
{% if picks_units %}
        r.is_active AS is_active,
        -- The events being read count the same for any first exposure up to `long_ago`, so all such share that time.
        CASE WHEN r.first_time < p.long_ago THEN p.long_ago ELSE r.first_time END AS timed_from,
{% endif %}
{% for column in plan_columns %}
        p.{{ column }} AS {{ column }}{{ "," if not loop.last }}
{% endfor %}
    FROM nl_ranked r
    JOIN nl_plan p ON p.slot = r.slot
    WHERE r.sighting = 1 AND r.first_time < p.read_until
),

