-- Sums each pair's events per window, across a Flink cluster, for one graph that is too busy for one worker.
-- Fill in the five names in braces, as with envsubst. docs/scaling.md has the steps.

SET 'pipeline.name' = 'graphtide-sum-pairs';
SET 'table.local-time-zone' = 'UTC';
SET 'execution.checkpointing.interval' = '5 s';
SET 'execution.checkpointing.mode' = 'EXACTLY_ONCE';
SET 'execution.checkpointing.externalized-checkpoint-retention' = 'RETAIN_ON_CANCELLATION';

-- Records are read as text, so that one which cannot be summed neither stops the job nor is dropped.
CREATE TEMPORARY TABLE records (
    body STRING,
    -- UTC in ISO 8601, or Unix seconds or milliseconds. Any other time is 1970, which moves no watermark.
    happened AS COALESCE(
        TRY_CAST(REPLACE(REGEXP_EXTRACT(body, '"time"\s*:\s*"([\d-]{10}T[\d:.]+)Z"', 1), 'T', ' ') AS TIMESTAMP(3)),
        CAST(TO_TIMESTAMP_LTZ(CAST(REGEXP_EXTRACT(body, '"time"\s*:\s*(\d{13})[\s,}]', 1) AS BIGINT), 3) AS TIMESTAMP(3)),
        CAST(TO_TIMESTAMP_LTZ(CAST(REGEXP_EXTRACT(body, '"time"\s*:\s*(\d{10})(\.\d+)?[\s,}]', 1) AS BIGINT), 0) AS TIMESTAMP(3)),
        TIMESTAMP '1970-01-01 00:00:00'
    ),
    WATERMARK FOR happened AS FLOOR(happened TO SECOND) - INTERVAL '${LATENESS}' HOUR TO SECOND
) WITH (
    'connector' = 'kafka',
    'topic' = '${EDGES}',
    'properties.bootstrap.servers' = '${SERVERS}',
    'properties.group.id' = 'graphtide-sum-${SUMS}',
    'properties.isolation.level' = 'read_committed',
    'scan.startup.mode' = 'earliest-offset',
    'scan.watermark.emit.strategy' = 'on-event',
    'format' = 'raw'
);

-- Each subtask writes to one partition, whose times are then in order.
CREATE TEMPORARY TABLE sums (body STRING) WITH (
    'connector' = 'kafka',
    'topic' = '${SUMS}',
    'properties.bootstrap.servers' = '${SERVERS}',
    'properties.compression.type' = 'lz4',
    'properties.transaction.timeout.ms' = '900000',
    'sink.delivery-guarantee' = 'exactly-once',
    'sink.transactional-id-prefix' = 'graphtide-sum-${SUMS}',
    'sink.partitioner' = 'fixed',
    'format' = 'raw'
);

CREATE TEMPORARY VIEW fields AS SELECT
    body,
    happened,
    JSON_VALUE(body, '$.source') AS source,
    JSON_VALUE(body, '$.target') AS target,
    COALESCE(JSON_VALUE(body, '$.graph'), 'default') AS graph,
    TRY_CAST(COALESCE(JSON_VALUE(body, '$.weight'), '1') AS DOUBLE) AS weight
FROM records;

-- One flat object, on time, that is a plain interaction. Just after a start no row is known to be on time.
CREATE TEMPORARY VIEW judged AS SELECT
    *,
    (
        source <> '' AND target <> '' AND weight > 0 AND weight < 1e280
        AND happened > CURRENT_WATERMARK(happened)
        AND happened > TIMESTAMP '1970-01-01 00:00:00'
        AND NOT REGEXP(body, '\}\s*\S|"(op|event_count|end|duration)"\s*:')
    ) IS TRUE AS can_sum
FROM fields;

CREATE TEMPORARY VIEW interactions AS SELECT happened, graph, source, target, weight FROM judged WHERE can_sum;

INSERT INTO sums
SELECT JSON_OBJECT(
    'source' VALUE source,
    'target' VALUE target,
    'time' VALUE DATE_FORMAT(window_end - INTERVAL '1' SECOND, 'yyyy-MM-dd''T''HH:mm:ss''Z'''),
    'weight' VALUE SUM(weight),
    'event_count' VALUE COUNT(*),
    'graph' VALUE graph
)
FROM TABLE(TUMBLE(TABLE interactions, DESCRIPTOR(happened), INTERVAL '${WINDOW}' HOUR TO SECOND))
GROUP BY window_start, window_end, graph, source, target
-- The rest goes on as it came. graphtide takes late rows and lasting ties, and keeps bad records as dead letters.
UNION ALL
SELECT body FROM judged WHERE NOT can_sum;
