-- One row per child of either cohort. Children share a `pattern` if the model cannot tell them apart.
{% from "clinical/macros.sql" import age, child_age_group, ethnic_group, flag, yyyymmdd %}
{% set years = age("person.birth_yyyymmdd", yyyymmdd("episode.cohort_start_date")) %}
WITH found AS (
    SELECT
{% for column, findings in flags %}
        MAX({{ flag("finding IN (" ~ findings | join(", ") ~ ")") }}) AS {{ column }},
{% endfor %}
        person_id
    FROM {{ work("subphenotypes/finding") }} AS finding
    GROUP BY person_id
),

-- A result that cannot be judged says no more than a test that was not done.
tested AS (
    SELECT
{% for test in tests %}
        MAX({{ flag("test = '" ~ test ~ "'") }}) AS {{ test }},
{% endfor %}
        person_id
    FROM {{ work("subphenotypes/result") }} AS result
    WHERE abnormal IS NOT NULL
    GROUP BY person_id
),

charted AS (
    SELECT
        person_id,
        MAX({{ flag("cdm_table = 'drug_exposure'") }}) AS any_drug,
        MAX({{ flag("cdm_table = 'visit_detail'") }}) AS any_unit
    FROM {{ work("subphenotypes/event") }} AS event
    GROUP BY person_id
),

described AS (
    SELECT
        episode.person_id,
        person.site,
        episode.acute,
{% for column, findings in flags %}
        COALESCE(found.{{ column }}, 0) AS {{ column }},
{% endfor %}
{% for test in tests %}
        COALESCE(tested.{{ test }}, 0) AS tested_{{ test }},
{% endfor %}
        -- Where no child has any drug, or any hospital unit, the site does not record them.
        MAX(COALESCE(charted.any_drug, 0)) OVER (PARTITION BY person.site) AS site_has_drugs,
        MAX({{ flag("charted.any_unit = 1 OR found.icu = 1") }}) OVER (PARTITION BY person.site) AS site_has_units,
        {{ years }} AS age,
{% for level in range(4) %}
        {{ flag(child_age_group(years) ~ " = " ~ level) }} AS age_group_{{ level }},
        {{ flag(ethnic_group("person") ~ " = " ~ level) }} AS ethnic_group_{{ level }},
{% endfor %}
        {{ flag("person.sex = 'Female'") }} AS female,
        {{ flag("person.death_date <= episode.last_day") }} AS died
    FROM {{ work("subphenotypes/episode") }} AS episode
    INNER JOIN {{ work("clinical/person") }} AS person ON episode.person_id = person.person_id
    LEFT JOIN found ON episode.person_id = found.person_id
    LEFT JOIN tested ON episode.person_id = tested.person_id
    LEFT JOIN charted ON episode.person_id = charted.person_id
)

SELECT described.*, DENSE_RANK() OVER (ORDER BY acute, site, {{ modelled | join(", ") }}) AS pattern
FROM described
