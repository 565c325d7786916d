-- One row per child in the cohort. Python knows them by `child`, which counts from 0, never by id.
{% from "clinical/macros.sql" import child_age_group, ethnic_group, flag, fold_of %}
{#- By the calendar alone: leaving out those who died or left would select on what befell them. #}
{% set unfinished = days_between("cohort.cohort_start_date", data_end) ~ " < " ~ (window_edges[-1] - 1) %}
SELECT
    cohort.person_id,
    ROW_NUMBER() OVER (ORDER BY cohort.person_id) - 1 AS child,
    cohort.cohort_start_date AS index_date,
    {{ fold_of(seed, folds, "cohort.person_id") }} AS fold,
    cohort.diagnosis,
    {{ unfinished }} AS unfinished,
    -- Whether the child is in the report's counts and rates.
    ({{ keep_unfinished }} OR NOT {{ unfinished }}) AS counted,
    CASE
        -- The diagnosed too, or an empty last window would be learned as a sign of illness.
        WHEN {{ unfinished }} AND NOT {{ keep_unfinished }} THEN 'unfinished'
        -- An illness diagnosed before the first window is not the one that the features describe.
        WHEN {{ days_between("cohort.cohort_start_date", "labelled.diagnosis_date") }} < {{ window_edges[0] }}
            THEN 'earlier'
        ELSE cohort.diagnosis
    END AS trains_as,
    {{ days_between("cohort.cohort_start_date", "cohort.cohort_end_date") }} >= {{ follow_up_days }} AS followed,
    cohort.age,
    {{ child_age_group("cohort.age") }} AS age_group,
    {{ flag("person.sex = 'Female'") }} AS female,
    {{ ethnic_group("person") }} AS ethnic_group,
    CAST(
        (EXTRACT(YEAR FROM cohort.cohort_start_date) - {{ first_year }}) * 12
        + EXTRACT(MONTH FROM cohort.cohort_start_date) AS INTEGER
    ) AS entry_month,
    person.site
FROM {{ cohort }} AS cohort
INNER JOIN {{ work("clinical/person") }} AS person ON cohort.person_id = person.person_id
LEFT JOIN {{ work("pediatric/label") }} AS labelled ON cohort.person_id = labelled.person_id
