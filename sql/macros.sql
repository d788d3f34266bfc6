{# Pieces that several queries use. Our names start with nl_, so that they hide none of the user's tables. #}

{# A numbered column for each item, each after a comma. #}
{% macro numbered(prefix, items, first=1) %}{% for _ in items %}, {{ prefix }}{{ loop.index0 + first }}{% endfor %}{% endmacro %}

{# For a row of `t`: the number of the first rule that it breaks, or NULL. In a file, the row's number comes with it. #}
{% macro fault(faults, no_number) %}
{% if faults %}
CASE
{% for number, condition in faults %}
            WHEN {{ condition }} THEN {{ number }}
{% endfor %}
        END
{%- else %}{{ no_number }}{% endif %}
{% endmacro %}

{# Each row of `r` once for all units, as cut 0, and once more for each segment. #}
{% macro cuts(segments) %}
{% if segments %}
CROSS JOIN (SELECT 0 AS cut{% for _ in segments %} UNION ALL SELECT {{ loop.index }} AS cut{% endfor %}) c
{%- endif %}
{% endmacro %}

{% macro level(segments) %}
CASE c.cut{% for _ in segments %} WHEN {{ loop.index }} THEN r.segment_{{ loop.index }}{% endfor %} END
{%- endmacro %}

{# The columns that say which group of rows a result row is for. #}
{% macro group_columns(segments) %}
    r.slot AS slot,
    r.day_key AS day_key,
    r.arm AS arm,
    r.phase AS phase,
    {{ "c.cut" if segments else 0 }} AS cut_number,
    {{ level(segments) if segments else "NULL" }} AS segment_level
{%- endmacro %}

{% macro group_by(segments) %}
GROUP BY r.slot, r.day_key, r.arm, r.phase{{ ", c.cut, " ~ level(segments) if segments }}
{%- endmacro %}

{# Whether a row of `r` has a match among some rows. Each engine plans only one of the two forms well. #}
{% macro is_among(rows, keys, by_row_value, wanted=True) %}
{% if by_row_value %}
CASE WHEN (r.{{ keys | join(", r.") }}) IN (SELECT x.{{ keys | join(", x.") }} FROM {{ rows }} x) THEN 1 ELSE 0 END = {{ wanted | int }}
{%- else %}
{{ "NOT " if not wanted }}EXISTS (SELECT 1 FROM {{ rows }} x WHERE {% for key in keys %}x.{{ key }} = r.{{ key }}{{ " AND " if not loop.last }}{% endfor %})
{%- endif %}
{% endmacro %}

{# Each total of a unit, over the events that meet its condition. #}
{% macro summed(totals) %}
{% for total, condition in totals.items() %}
        SUM(CASE WHEN {{ condition }} THEN e.{{ total.column }} ELSE 0 END) AS {{ total.name }},
{% endfor %}
{% endmacro %}

{# Each unit, as `u`, beside its events since its first exposure, as `e`. #}
{% macro units_with_events(units, delay, same_experiment) %}
    FROM {{ units }} u
    JOIN nl_events e ON e.unit_key = u.unit_key
    WHERE {{ delay }} >= 0{{ " AND e.experiment_id = u.experiment_id" if same_experiment }}
{%- endmacro %}

{# Some columns of one table. #}
{% macro of(table, columns, named=False) %}
{% for column in columns %}{{ table }}.{{ column }}{{ " AS " ~ column if named }}{{ ", " if not loop.last }}{% endfor %}
{% endmacro %}

{# Rows of units, as `u`, each with its history. #}
{% macro with_history(rows, unit_columns, history) %}
    SELECT
        {{ of("u", unit_columns, named=True) }},
        u.entry_day - u.start_day AS entry,
{% for total in history %}
        COALESCE(h.{{ total.name }}, 0) AS {{ total.name }},
{% endfor %}
{{ caller() }}
    FROM {{ rows }} u
{% if history %}
    LEFT JOIN nl_history h ON h.unit_key = u.unit_key AND h.start_day = u.start_day
{% endif %}
{% endmacro %}
