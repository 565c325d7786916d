-- One row per window: how many people have it, and how many of them have any concept feature.
-- `masks` has the bits of the model's own features, without those that only a fold's model has.
SELECT
    window_index,
    COUNT(*) AS people,
    COUNT(*) FILTER (WHERE {% for mask in masks %}(word_{{ loop.index0 }} & {{ mask }}) <> 0{{ "" if loop.last else " OR " }}{% endfor %}) AS filled
FROM {{ work("adult/window_vector") }} AS described
GROUP BY window_index
