-- One row per person in the cohort, with the number of the model that scores them.
{% from "clinical/macros.sql" import fold_of %}
SELECT person_id, {{ fold_of(seed, folds, "person_id") }} AS fold
FROM {{ work("adult/cohort") }} AS cohort
