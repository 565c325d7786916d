-- One row per candidate and arm: how many of that cohort's criteria they meet.
SELECT
    candidate.person_id,
    candidate.infected,
    candidate.cohort_start_date,
    candidate.cohort_end_date,
    CASE WHEN candidate.criteria = 6 AND history.person_id IS NOT NULL THEN 7 ELSE candidate.criteria END AS criteria
FROM {{ work("demand/candidate") }} AS candidate
LEFT JOIN {{ work("demand/history") }} AS history
    ON candidate.person_id = history.person_id AND candidate.cohort_start_date = history.cohort_start_date
