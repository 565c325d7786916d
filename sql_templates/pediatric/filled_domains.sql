-- One row per domain in which any child has an event.
SELECT DISTINCT domain FROM {{ work("pediatric/recorded") }} AS recorded
