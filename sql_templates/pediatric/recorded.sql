-- One row per domain and concept that any child has. Only these are looked up in the vocabulary.
SELECT DISTINCT domain, concept_id FROM {{ work("pediatric/event") }} AS event
