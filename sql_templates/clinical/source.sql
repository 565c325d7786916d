-- One row per row of cdm_source.
SELECT cdm_source_name, cdm_source_abbreviation, cdm_holder, vocabulary_version
FROM {{ cdm("cdm_source") }} AS cdm_source
