-- One row per person, index date, day from that date, and group with a diagnosis on that day.
SELECT DISTINCT coded.person_id, coded.cohort_start_date, coded.day, grouped.family, grouped.group_id
FROM {{ work("clinical/coded_row") }} AS coded
INNER JOIN {{ work("clinical/coding_group") }} AS grouped
    USING (concept_id, source_concept_id, source_code)
