-- One row per candidate and arm that lacks at most a chronic condition.
SELECT * FROM {{ work("demand/candidate") }} AS candidate WHERE criteria = 6
