-- One row per roll-up target that came into use after the historical period: among the unlabelled
-- training people, outside blackouts, its share of the rows has risen more than `rise` times.
-- Historical windows cannot have it, so as a feature it would hide their false positives.
{% from "adult/macros.sql" import feature_events, outside_blackouts %}
WITH used AS (
    SELECT
        roll_up.target_concept_id,
        COUNT(*) FILTER (
            WHERE event.event_date BETWEEN {{ historical_start }} AND {{ historical_end }}
        ) AS earlier,
        COUNT(*) FILTER (WHERE event.event_date >= {{ start }}) AS later
    FROM {{ work("adult/training_person") }} AS training
    INNER JOIN {{ feature_events() | indent }} AS event ON training.person_id = event.person_id
    INNER JOIN {{ work("adult/roll_up") }} AS roll_up ON event.concept_id = roll_up.concept_id
    {{ outside_blackouts("event") | indent }} AND training.labelled = 0
    GROUP BY roll_up.target_concept_id
),

total AS (
    SELECT {{ as_double("SUM(earlier)") }} AS earlier, {{ as_double("SUM(later)") }} AS later FROM used
),

-- The concepts that are common enough to be found new. Each is given two more earlier rows, so
-- that a rare one is not taken for new by chance.
judged AS (
    SELECT
        used.target_concept_id AS concept_id,
        used.later * total.earlier > {{ rise }} * (used.earlier + 2) * total.later AS is_new
    FROM used
    CROSS JOIN total
    WHERE used.later * total.earlier > {{ rise }} * 2 * total.later
)

SELECT concept_id
FROM judged
WHERE
    {{ drop_new_concepts }}
    AND is_new
    -- Where many concepts seem new, it is the history that is incomplete.
    AND (SELECT COUNT(*) FROM judged WHERE is_new)
    <= GREATEST({{ surely_few }}, (SELECT COUNT(*) FROM judged) * {{ most_new }})
