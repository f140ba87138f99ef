//! Taking things out of the history: old days, and stretches that are to be imported again.

use rusqlite::Connection;

use super::database::{Meta, blob};
use super::day::{Day, DayChange, pack_id, unseal_pack};
use super::gaps::FORGET;
use super::names::{Name, NameCache};
use super::window::QUARTER_MS;
use super::{Dimension, Error, Gap, NameId, Pack, Result, Window};

/// The most rows that one step of a sweep deletes or looks at in one table.
const SWEEP_ROWS: usize = 4096;

/// Drops the records of the days before `first_day`, and with that no report sees them. What they
/// held is left for [`sweep`], so a crash at any point leaves only whole days.
pub(super) fn drop_days(database: &Connection, meta: &mut Meta, first_day: u32) -> Result<()> {
    let start = Window::of_day(first_day).from;
    let dropped = database.execute("DELETE FROM days WHERE day < ?", [first_day])?;
    meta.days = meta.days.saturating_sub(dropped as u64);
    for (id, _) in Gap::all(database, meta)?.into_iter().filter(|(_, gap)| gap.to < start) {
        Gap::delete(database, meta, id)?;
    }
    meta.kept_since = meta.kept_since.max(start);
    (meta.first_day, meta.sweep) = (first_day, Some(0));
    Ok(())
}

/// Deletes a little of what dropped days held, and clears `meta.sweep` once nothing is left.
pub(super) fn sweep(database: &Connection, meta: &mut Meta, names: &mut NameCache) -> Result<()> {
    if sweep_victims(database, meta.first_day)? {
        return Ok(());
    }
    let start = Window::of_day(meta.first_day).from.0;
    for (table, first_column, rest_of_key, end) in [
        ("tenant_days", "day", "scheduler, tenant", meta.first_day.into()),
        ("finished", "quarter_hour", "scheduler, tenant, resource", start / QUARTER_MS),
        ("seen", "second", "hash", start / 1000),
    ] {
        let key = format!("{first_column}, {rest_of_key}");
        let old = format!("SELECT {key} FROM {table} WHERE {first_column} < ? LIMIT {SWEEP_ROWS}");
        if database
            .execute(&format!("DELETE FROM {table} WHERE ({key}) IN ({old})"), [end as i64])?
            > 0
        {
            return Ok(());
        }
    }
    sweep_names(database, meta, names)
}

/// Returns whether there were any.
fn sweep_victims(database: &Connection, first_day: u32) -> Result<bool> {
    let mut oldest = database.prepare_cached("SELECT id, data FROM packs WHERE id < ? LIMIT 1")?;
    let mut deleted = 0;
    while deleted < SWEEP_ROWS {
        let mut rows = oldest.query([pack_id(first_day, 0)])?;
        let Some(row) = rows.next()? else { break };
        let (id, sealed) = (row.get(0)?, blob(row, 1).to_vec());
        drop(rows);
        let pack = unseal_pack(id, &sealed)?;
        delete_rows(database, &pack, 0..pack.victims())?;
        database.execute("DELETE FROM packs WHERE id = ?", [id])?;
        deleted += pack.victims();
    }
    Ok(deleted > 0)
}

fn delete_rows(
    database: &Connection,
    pack: &Pack<'_>,
    indexes: impl Iterator<Item = usize>,
) -> Result<()> {
    let mut delete = database.prepare_cached("DELETE FROM victims WHERE number BETWEEN ? AND ?")?;
    let numbers: Vec<i64> = indexes.map(|index| pack.number(index) as i64).collect();
    for run in numbers.chunk_by(|number, next| number + 1 == *next) {
        delete.execute([run[0], run[run.len() - 1]])?;
    }
    Ok(())
}

fn sweep_names(database: &Connection, meta: &mut Meta, cache: &mut NameCache) -> Result<()> {
    let mut query = database.prepare_cached("SELECT * FROM names WHERE id >= ? LIMIT ?")?;
    let names = query.query_and_then((meta.sweep, SWEEP_ROWS as i64), Name::read)?;
    let names: Vec<Name> = names.collect::<Result<_>>()?;
    let mut delete = database.prepare_cached("DELETE FROM names WHERE id = ?")?;
    for name in names.iter().filter(|name| name.kept_until_day < meta.first_day) {
        delete.execute([name.id])?;
        *cache = NameCache::default();
    }
    meta.sweep = names.last().filter(|_| names.len() == SWEEP_ROWS).map(|last| last.id + 1);
    Ok(())
}

/// Returns how many preempted tasks were taken out.
pub(super) fn forget(
    database: &Connection,
    meta: &mut Meta,
    scheduler: &str,
    window: Window,
) -> Result<u64> {
    if window.is_empty() || [window.from, window.to].iter().any(|end| end.0 % QUARTER_MS != 0) {
        return Err(Error::Refused(
            "the stretch must begin before it ends, and both must be on a quarter hour, since \
             finished work is kept by the quarter hour"
                .into(),
        ));
    }
    let Some(Name { id, .. }) = Name::find(database, scheduler)? else {
        return Err(Error::Refused(format!("the history has no scheduler named {scheduler:?}")));
    };
    let mut tasks = 0_u64;
    for day in Day::all(database, meta)?.iter().filter(|day| day.overlaps(window)) {
        tasks = tasks.saturating_add(refile_without(database, day, id, window)?);
    }
    database.execute(
        "DELETE FROM seen WHERE second >= ? AND second < ? AND scheduler = ?",
        (window.from.0 as i64 / 1000, window.to.0 as i64 / 1000, id),
    )?;
    let reason = "it was taken out, and has not been imported again".into();
    let Window { from, to } = window;
    Gap { scheduler: scheduler.into(), source: FORGET.into(), reason, from, to }
        .store(database, meta)?;
    Ok(tasks)
}

/// Builds the day afresh from what stays, so that its sums hold no rounding from what went.
fn refile_without(
    database: &Connection,
    day: &Day,
    scheduler: NameId,
    window: Window,
) -> Result<u64> {
    let mut afresh = DayChange::of(Day::empty(day.number));
    day.each_finished(database, Window::ALL, |key @ (quarter, of_scheduler, ..), work| {
        if of_scheduler != scheduler || !window.quarters().contains(&(quarter as u64)) {
            afresh.add_finished(key, work);
        }
    })?;
    database.execute(
        "DELETE FROM finished WHERE quarter_hour >= ? AND quarter_hour < ?",
        [day.quarters().start as i64, day.quarters().end as i64],
    )?;
    database.execute("DELETE FROM tenant_days WHERE day = ?", [day.number])?;

    // At most one new pack is written for each old one that has been read, so none is overwritten.
    let mut tasks = 0_u64;
    for number in 0..day.packs {
        let refile = |pack: &Pack<'_>, _| -> Result<()> {
            let goes = |index| {
                pack.name(Dimension::Scheduler, index) == scheduler
                    && window.contains(pack.time(index))
            };
            let going = || (0..pack.victims()).filter(|index| goes(*index));
            tasks = going().map(|index| pack.tasks(index)).fold(tasks, u64::saturating_add);
            delete_rows(database, pack, going())?;
            afresh.pack(database)?.extend(pack, |index| !goes(index));
            Ok(())
        };
        day.with_pack(database, number, |_| true, refile)?;
        database.execute("DELETE FROM packs WHERE id = ?", [pack_id(day.number, number)])?;
    }
    afresh.write(database)?;
    Ok(tasks)
}
