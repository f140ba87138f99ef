-- docs/history.md describes these tables. Times are milliseconds since 1970 unless named otherwise.

CREATE TABLE names (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    kept_until_day INTEGER NOT NULL,
    checksum INTEGER NOT NULL
);

-- inserter.rs and victims.rs know these columns by their places.
CREATE TABLE victims (
    number INTEGER PRIMARY KEY,
    time INTEGER, delay INTEGER, decision INTEGER,
    scheduler INTEGER, tenant INTEGER, job INTEGER, tier INTEGER, node INTEGER, cause INTEGER,
    preemptor_tenant INTEGER, preemptor_job INTEGER, preemptor_tier INTEGER,
    task_follows_job INTEGER, task TEXT,
    kind INTEGER, tasks INTEGER, decisions INTEGER, uncosted INTEGER,
    runtime_seconds REAL, lost_seconds REAL,
    cpu REAL, cpu_mhz REAL, gpu REAL, memory_bytes REAL, disk_bytes REAL, other_resources TEXT,
    checksum INTEGER
);

CREATE TABLE finished (
    quarter_hour INTEGER, scheduler INTEGER, tenant INTEGER, resource INTEGER,
    resource_seconds REAL, checksum INTEGER,
    PRIMARY KEY (quarter_hour, scheduler, tenant, resource)
) WITHOUT ROWID;

CREATE TABLE gaps (
    id INTEGER PRIMARY KEY,
    scheduler TEXT, source TEXT, reason TEXT, from_time INTEGER, to_time INTEGER,
    checksum INTEGER
);

-- The exporter's own: the events that it has had, its indexes and its sums.
CREATE TABLE seen (
    second INTEGER, hash INTEGER, scheduler INTEGER, copies INTEGER, claimed INTEGER,
    PRIMARY KEY (second, hash)
) WITHOUT ROWID;
CREATE TABLE packs (id INTEGER PRIMARY KEY, times BLOB, data BLOB);
CREATE TABLE tenant_days (
    day INTEGER, scheduler INTEGER, tenant INTEGER, data BLOB,
    PRIMARY KEY (day, scheduler, tenant)
) WITHOUT ROWID;
CREATE TABLE days (day INTEGER PRIMARY KEY, data BLOB);
CREATE TABLE meta (id INTEGER PRIMARY KEY, data BLOB);

CREATE VIEW preemptions AS
SELECT
    strftime('%Y-%m-%dT%H:%M:%fZ', v.time / 1000.0, 'unixepoch') AS time,
    v.time || '_' || v.decision AS id,
    scheduler.name AS scheduler, tenant.name AS tenant, job.name AS job,
    CASE WHEN task_follows_job THEN job.name || task ELSE task END AS task,
    tier.name AS tier, node.name AS node, cause.name AS cause,
    preemptor_tenant.name AS preemptor_tenant, preemptor_job.name AS preemptor_job,
    preemptor_tier.name AS preemptor_tier,
    CASE kind WHEN 0 THEN 'task' WHEN 1 THEN 'total' ELSE 'opening_balance' END AS kind,
    tasks, tasks * uncosted AS uncosted_tasks,
    runtime_seconds, coalesce(lost_seconds, runtime_seconds) AS lost_seconds,
    cpu * seconds / 3600 AS lost_cpu_hours,
    cpu_mhz * seconds / 3600 AS lost_cpu_mhz_hours,
    gpu * seconds / 3600 AS lost_gpu_hours,
    memory_bytes * seconds / 3600 / 1073741824 AS lost_memory_gib_hours,
    disk_bytes * seconds / 3600 / 1073741824 AS lost_disk_gib_hours,
    (SELECT json_group_object(key, value * seconds / 3600) FROM json_each(other_resources))
        AS lost_other_hours
FROM (
    SELECT *, CASE kind WHEN 0 THEN coalesce(lost_seconds, runtime_seconds) * tasks ELSE 1 END
        AS seconds
    FROM victims
) AS v
LEFT JOIN names AS scheduler ON scheduler.id = v.scheduler
LEFT JOIN names AS tenant ON tenant.id = v.tenant
LEFT JOIN names AS job ON job.id = v.job
LEFT JOIN names AS tier ON tier.id = v.tier
LEFT JOIN names AS node ON node.id = v.node
LEFT JOIN names AS cause ON cause.id = v.cause
LEFT JOIN names AS preemptor_tenant ON preemptor_tenant.id = v.preemptor_tenant
LEFT JOIN names AS preemptor_job ON preemptor_job.id = v.preemptor_job
LEFT JOIN names AS preemptor_tier ON preemptor_tier.id = v.preemptor_tier;

CREATE VIEW finished_work AS
SELECT
    strftime('%Y-%m-%dT%H:%M:%SZ', quarter_hour * 900, 'unixepoch') AS time,
    scheduler.name AS scheduler, tenant.name AS tenant, resource.name AS resource,
    resource_seconds
FROM finished AS f
LEFT JOIN names AS scheduler ON scheduler.id = f.scheduler
LEFT JOIN names AS tenant ON tenant.id = f.tenant
LEFT JOIN names AS resource ON resource.id = f.resource;
