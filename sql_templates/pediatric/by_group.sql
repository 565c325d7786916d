-- One row per combination of Table 1's groups, diagnosis, state of the windows and bin of the
-- probability of any PASC.
SELECT
    unfinished,
    counted,
    diagnosis,
    age_group,
    female,
    ethnic_group,
    CAST(EXTRACT(YEAR FROM index_date) AS INTEGER) AS entry_year,
    LEAST(CAST(FLOOR((p_pasc + p_misc) * {{ bins }}) AS INTEGER), {{ bins - 1 }}) AS bin,
    COUNT(*) AS children,
    COUNT(CASE WHEN p_pasc + p_misc >= {{ threshold }} THEN 1 END) AS probable,
    COUNT(CASE WHEN p_pasc + p_misc >= {{ threshold }} AND p_misc > p_pasc THEN 1 END) AS probable_misc
FROM {{ work("pediatric/score") }} AS scored
GROUP BY 1, 2, 3, 4, 5, 6, 7, 8
