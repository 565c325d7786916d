-- One row per child of either cohort, with a column for each variable that the study declares.
-- Children share a `pattern` if the model cannot tell them apart.
{% from "analyses/macros.sql" import variable_columns, with_person %}
{% from "clinical/macros.sql" import flag %}
WITH found AS (
    SELECT
{% for finding in findings %}
        MAX({{ flag("finding = '" ~ finding ~ "'") }}) AS {{ finding }},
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

-- Where no child has any drug, or any hospital unit, the site does not record them.
recorded AS (
    SELECT
        person.site,
        MAX({{ flag("event.cdm_table = 'drug_exposure'") }}) AS drugs,
        MAX({{ flag("event.cdm_table = 'visit_detail' OR found.icu = 1") }}) AS units
    FROM {{ work("subphenotypes/event") }} AS event
    INNER JOIN {{ work("clinical/person") }} AS person ON event.person_id = person.person_id
    LEFT JOIN found ON event.person_id = found.person_id
    GROUP BY person.site
),

described AS (
    SELECT
        people.person_id,
        people.site,
        people.acute,
        {{ variable_columns(variables) | trim | indent(8) }}
        1 AS principal
    FROM {{ with_person(work("subphenotypes/episode")) | indent }} AS people
    LEFT JOIN found ON people.person_id = found.person_id
    LEFT JOIN tested ON people.person_id = tested.person_id
    LEFT JOIN recorded ON people.site = recorded.site
)

SELECT described.*, DENSE_RANK() OVER (ORDER BY acute, site, {{ modelled | join(", ") }}) AS pattern
FROM described
