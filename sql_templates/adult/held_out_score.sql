-- One row per training person, with the scores of the model that never saw them: in the window
-- that they are trained on, and their highest.
SELECT
    training.person_id,
    training.labelled,
    cohort.sex,
    cohort.age,
    cohort.race,
    MAX(scored.score) FILTER (WHERE scored.window_index = training.window_index) AS score,
    MAX(scored.score) AS max_score
FROM {{ work("adult/training_person") }} AS training
INNER JOIN {{ work("adult/cohort") }} AS cohort ON training.person_id = cohort.person_id
INNER JOIN {{ work("adult/window_score") }} AS scored ON training.person_id = scored.person_id
WHERE scored.window_index >= 0 AND training.fold < {{ folds }}
GROUP BY training.person_id, training.labelled, cohort.sex, cohort.age, cohort.race
ORDER BY 1
