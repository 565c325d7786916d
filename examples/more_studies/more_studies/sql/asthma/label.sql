-- One row per person in the cohort, with their label and their fold.
{% from "clinical/macros.sql" import flag, fold_of %}
{% set diagnosed %}SELECT person_id FROM {{ cdm("condition_occurrence") }} AS event WHERE condition_concept_id = {{ asthma }}{% endset %}
SELECT
    person_id,
    {{ flag("person_id IN (" ~ diagnosed ~ ")") }} AS labelled,
    {{ fold_of(seed, folds, "person_id") }} AS fold
FROM {{ work("asthma/reached") }} AS reached
