-- One row per infected person. They meet two criteria: that, and being in the CDM.
SELECT
    person_id,
    MIN(event_date) AS cohort_start_date,
    MAX(event_date) AS cohort_end_date,
    {{ days_between("MIN(event_date)", "MAX(event_date)") }} >= {{ days_apart }} AS reinfected,
    2 AS criteria
FROM {{ work("clinical/infection") }} AS infection
WHERE evidence <> 'serology'
GROUP BY person_id
