-- One row per person who was ever observed. They meet two criteria: that, and being in the CDM.
SELECT person_id, MIN(first_day) AS cohort_start_date, MAX(last_day) AS cohort_end_date, 2 AS criteria
FROM {{ work("clinical/observed") }} AS observed
GROUP BY person_id
