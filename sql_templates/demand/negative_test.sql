-- One row per person with a negative PCR test: the one that is their index date, and whether they
-- count as uninfected at it.
--
-- Children are tested when they come for care. Drawing one of all their tests, and leaving out those
-- who are ever infected, as the paper does, both favour comparators with less care ahead of them.
-- The first test, and no infection up to its day, depend on nothing that happens later.
{% from "clinical/macros.sql" import seeded_hash %}
WITH any_sign AS (
    SELECT person_id, event_date FROM {{ work("clinical/infection") }} AS infection
    UNION ALL
    SELECT person_id, event_date FROM {{ work("clinical/diagnosis") }} AS diagnosed
    UNION ALL
    SELECT person_id, index_date FROM {{ work("demand/infection") }} AS infected WHERE eligible
),

first_sign AS (
    SELECT person_id, MIN(event_date) AS event_date FROM any_sign GROUP BY person_id
),

-- A test in the period is taken if there is one; any other only shows in the attrition.
negative AS (
    SELECT
        person_id,
        event_date,
        ROW_NUMBER() OVER (
            PARTITION BY person_id
            ORDER BY
                CASE WHEN event_date BETWEEN {{ start }} AND {{ end }} THEN 0 ELSE 1 END,
                {{ seeded_hash(seed, "person_id", days_between(start, "event_date")) if drawn else "event_date" }}
        ) AS place
    FROM {{ work("clinical/test_result") }} AS test
    WHERE method = 'pcr' AND result = 'negative'
)

SELECT
    negative.person_id,
    negative.event_date AS index_date,
    first_sign.event_date IS NULL{% if not drawn %} OR first_sign.event_date > negative.event_date{% endif %} AS eligible
FROM negative
LEFT JOIN first_sign ON negative.person_id = first_sign.person_id
WHERE negative.place = 1
