-- One row per flagged window: its score is at or over the threshold of its band.
SELECT banded.person_id, banded.window_index
FROM {{ work("adult/window_band") }} AS banded
INNER JOIN {{ work("adult/band_threshold") }} AS limits ON banded.band = limits.band
WHERE banded.score >= limits.threshold
