-- One row per person at or over the threshold.
SELECT reached.*, scored.labelled
FROM {{ work("asthma/reached") }} AS reached
INNER JOIN {{ work("asthma/score") }} AS scored ON reached.person_id = scored.person_id
WHERE scored.score >= {{ threshold }}
