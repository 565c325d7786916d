-- One row per child and arm: conditions, covariates as levels from 0, and outcomes. An outcome is
-- NULL at a site that records no such visits. A child's latest row is their `principal` one, by
-- which children are counted. Rows share a `pattern` if they have one site and the same conditions.
{% from "clinical/macros.sql" import age, child_age_group, ethnic_group, events, flag, level, matches, yyyymmdd %}
{% set people = work("demand/followed") %}
{% set post_acute = " BETWEEN " ~ first_outcome_day ~ " AND " ~ last_outcome_day %}
{% macro same_entry(other) %}people.person_id = {{ other }}.person_id AND people.cohort_start_date = {{ other }}.cohort_start_date{% endmacro %}
WITH diagnosed AS (
    SELECT
        person_id,
        cohort_start_date,
{% for group in range(coded_outcomes) %}
        MAX({{ flag("family = 'outcome' AND group_id = " ~ group ~ " AND day" ~ post_acute) }}) AS group_{{ group }},
{% endfor %}
        MAX(CASE WHEN family = 'severity' AND day BETWEEN 0 AND {{ acute_days }} THEN group_id + 1 ELSE 0 END) AS severity
    FROM {{ work("clinical/grouped_diagnosis") }} AS grouped
    WHERE day >= 0
    GROUP BY person_id, cohort_start_date
),

critical AS (
    SELECT DISTINCT people.person_id, people.cohort_start_date
    FROM {{ people }} AS people
    INNER JOIN {{ events(["visit_occurrence", "visit_detail", "observation", "procedure_occurrence"]) | indent }} AS event
        ON people.person_id = event.person_id
    WHERE
        {{ days_between("people.cohort_start_date", "event.event_date") }} BETWEEN 0 AND {{ acute_days }}
        AND {{ matches("event", "icu") | indent(8) }}
)

SELECT
    people.person_id,
    person.site,
    people.infected,
    {{ flag("people.infected = MAX(people.infected) OVER (PARTITION BY people.person_id)") }} AS principal,
{% for word in range(words) %}
    history.word_{{ word }},
{% endfor %}
    {{ child_age_group(age("person.birth_yyyymmdd", yyyymmdd("people.cohort_start_date"))) }} AS age_group,
    {{ flag("person.sex = 'Female'") }} AS sex,
    {{ ethnic_group("person") }} AS ethnic_group,
    COALESCE(care.test_location, 0) AS test_location,
    CASE WHEN obesity.obese THEN 1 WHEN NOT obesity.obese THEN 0 ELSE 2 END AS obesity,
{% for column, value, edges in binned %}
    {{ level(value, edges) }} AS {{ column }},
{% endfor %}
    CASE WHEN critical.person_id IS NULL THEN COALESCE(diagnosed.severity, 0) ELSE 3 END AS severity,
    people.follow_up,
    COALESCE(care.covid_visit, 0) AS covid_visit,
{% for kind in visit_kinds %}
    CASE WHEN recorded.{{ kind }} > 0 THEN COALESCE(care.later_{{ kind }}, 0) END AS outcome_{{ loop.index0 }},
{% endfor %}
{% for group in range(coded_outcomes) %}
    COALESCE(diagnosed.group_{{ group }}, 0) AS outcome_{{ group + visit_kinds | length }},
{% endfor %}
    DENSE_RANK() OVER (ORDER BY person.site{% for word in range(words) %}, history.word_{{ word }}{% endfor %}) AS pattern
FROM {{ people }} AS people
INNER JOIN {{ work("demand/history") }} AS history ON {{ same_entry("history") }}
INNER JOIN {{ work("clinical/person") }} AS person ON people.person_id = person.person_id
LEFT JOIN {{ work("demand/recorded_visits") }} AS recorded ON person.site = recorded.site
LEFT JOIN {{ work("demand/care") }} AS care ON {{ same_entry("care") }}
LEFT JOIN diagnosed ON {{ same_entry("diagnosed") }}
LEFT JOIN critical ON {{ same_entry("critical") }}
LEFT JOIN {{ work("clinical/obesity") }} AS obesity ON {{ same_entry("obesity") }}
