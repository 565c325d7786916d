-- One row per training person, with one window and a fold: the labelled, and for each up to
-- `unlabelled_per_labelled` people with no Long COVID code or clinic visit. Folds divide people, never a person's windows.
{% from "clinical/macros.sql" import seeded_hash %}
WITH labelled AS (
    SELECT person_id, window_index, ROW_NUMBER() OVER (ORDER BY person_id) - 1 AS place
    FROM {{ work("adult/label") }} AS person_label
    WHERE window_index IS NOT NULL
),

uncoded AS (
    SELECT
        person_id,
        ROW_NUMBER() OVER (ORDER BY {{ seeded_hash(seed, "person_id") }}) - 1 AS draw
    FROM {{ work("adult/label") }} AS person_label
    WHERE NOT any_care
),

offered AS (
{% if matched %}
    -- The label exists only from October 2021. Were unlabelled windows from other months, the model
    -- would learn the calendar. So the uncoded are dealt out among the labelled, and each labelled
    -- person takes the first of theirs who have the same window.
    SELECT
        uncoded.person_id,
        labelled.window_index,
        ROW_NUMBER() OVER (PARTITION BY labelled.place ORDER BY uncoded.draw) AS choice
    FROM uncoded
    INNER JOIN labelled ON uncoded.draw % {{ labelled }} = labelled.place
    INNER JOIN {{ work("adult/person_window") }} AS person_window
        ON
            uncoded.person_id = person_window.person_id
            AND labelled.window_index = person_window.window_index
{% else %}
    SELECT
        uncoded.person_id,
        person_window.window_index,
        ROW_NUMBER() OVER (
            PARTITION BY uncoded.person_id
            ORDER BY {{ seeded_hash(seed, "uncoded.person_id", "person_window.window_index") }}
        ) AS choice
    FROM uncoded
    INNER JOIN {{ work("adult/person_window") }} AS person_window
        ON uncoded.person_id = person_window.person_id
    WHERE uncoded.draw < {{ labelled * unlabelled_per_labelled }} AND person_window.window_index >= 0
{% endif %}
),

chosen AS (
    SELECT person_id, window_index, 1 AS labelled FROM labelled
    UNION ALL
    SELECT person_id, window_index, 0 FROM offered WHERE choice <= {{ unlabelled_per_labelled if matched else 1 }}
)

SELECT chosen.person_id, chosen.window_index, chosen.labelled, held_out.fold
FROM chosen
INNER JOIN {{ work("adult/fold") }} AS held_out ON chosen.person_id = held_out.person_id
