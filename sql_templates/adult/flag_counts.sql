-- One row: who is flagged, and how many flags the same thresholds give to scores from before
-- COVID-19. For that, a person's historical windows are laid end to end along their study windows,
-- starting at their entry, as often as it takes. Each such lap counts once on either side.
{% from "clinical/macros.sql" import flag %}
{% set from_start = days_between(start, "cohort.cohort_start_date") %}
WITH placed AS (
    SELECT
        banded.person_id,
        banded.score,
        limits.threshold,
        -- Whole laps are added, so that windows before entry are not negative.
        banded.window_index - {{ integer_division(from_start, step_days) }} + {{ 100000 * lap_windows }} AS place
    FROM {{ work("adult/window_band") }} AS banded
    INNER JOIN {{ work("adult/band_threshold") }} AS limits ON banded.band = limits.band
    INNER JOIN {{ work("adult/window") }} AS time_window
        ON banded.window_index = time_window.window_index
    INNER JOIN {{ work("adult/cohort") }} AS cohort ON banded.person_id = cohort.person_id
    WHERE time_window.window_end <= {{ data_end }}
),

lap AS (
    SELECT
        placed.person_id,
        MAX({{ flag("placed.score >= placed.threshold") }}) AS in_study,
        MAX({{ flag("historical.score >= placed.threshold") }}) AS in_history
    FROM placed
    INNER JOIN {{ work("adult/window_score") }} AS historical
        ON
            placed.person_id = historical.person_id
            AND {{ first_historical }} + MOD(placed.place, {{ lap_windows }}) = historical.window_index
    WHERE historical.window_index < 0
    GROUP BY placed.person_id, {{ integer_division("placed.place", lap_windows) }}
),

compared AS (
    SELECT
        COUNT(*) FILTER (WHERE lap.in_study = 1) AS study_flags,
        COUNT(*) FILTER (WHERE lap.in_study = 1 AND NOT person_label.any_care) AS uncoded_flags,
        COUNT(*) FILTER (WHERE lap.in_history = 1) AS historical_flags
    FROM lap
    INNER JOIN {{ work("adult/label") }} AS person_label ON lap.person_id = person_label.person_id
),

flagged AS (
    SELECT
        COUNT(*) AS people,
        COUNT(*) FILTER (WHERE scored.probable) AS probable,
        COUNT(*) FILTER (WHERE scored.probable AND NOT person_label.any_care) AS probable_uncoded
    FROM {{ work("adult/person_score") }} AS scored
    INNER JOIN {{ work("adult/label") }} AS person_label ON scored.person_id = person_label.person_id
)

SELECT flagged.*, compared.*
FROM flagged
CROSS JOIN compared
