-- One row per training person, with the window that they are trained on.
{% from "adult/macros.sql" import vector %}
SELECT training.person_id, training.labelled, described.with_visit, described.{{ vector(words) }}
FROM {{ work("adult/training_person") }} AS training
INNER JOIN {{ work("adult/window_vector") }} AS described
    ON training.person_id = described.person_id AND training.window_index = described.window_index
ORDER BY training.person_id
