//! Whether `mpirun` or `srun` started this process as one of several.

use std::sync::OnceLock;

use super::Ranks;
use crate::error::{Error, Result};
use crate::monitor::Monitor;

static WORLD: OnceLock<Ranks> = OnceLock::new();

/// The ranks that this process is among, inside [`launch`].
pub fn world() -> Ranks {
    WORLD.get_or_init(Ranks::default).clone()
}

/// Runs `work` as this process's part of the world.
pub fn launch<T>(monitor: &Monitor, work: impl FnOnce(&Ranks) -> T) -> Result<T> {
    let number = |name: &str| std::env::var(name).ok()?.parse().ok();
    match launched(number, || number("SLURM_TASK_PID").is_some_and(is_task_of_a_step)) {
        None => Ok(work(&world())),
        Some(least) => among(least, monitor, work),
    }
}

#[cfg(feature = "mpi")]
fn among<T>(least: u64, monitor: &Monitor, work: impl FnOnce(&Ranks) -> T) -> Result<T> {
    let (_session, transport) = super::mpi::start(monitor)?;
    let ranks = WORLD.get_or_init(|| Ranks::over(transport));
    if ranks.count() == 1 && least > 1 {
        return Err(Error::input(format!(
            "this is one of {least} ranks or more, but MPI finds no other; use this MPI's own mpirun, or `srun --mpi=pmix`"
        )));
    }
    Ok(work(ranks))
}

/// Without MPI, a first rank that cannot tell whether there are others runs the whole job. Any other rank refuses.
#[cfg(not(feature = "mpi"))]
fn among<T>(least: u64, _: &Monitor, work: impl FnOnce(&Ranks) -> T) -> Result<T> {
    if least == 1 {
        return Ok(work(&world()));
    }
    Err(Error::input(format!(
        "this is one of {least} ranks or more, and warpplan was built without MPI; build it with `--features mpi`, \
         or set WARPPLAN_ALONE=1 if each rank has a job of its own"
    )))
}

/// The fewest processes that the launcher can have started, by its environment variables. `None` if this one is alone.
fn launched(number: impl Fn(&str) -> Option<u64>, is_task_of_a_step: impl Fn() -> bool) -> Option<u64> {
    let is_later_task = number("SLURM_PROCID") > Some(0);
    // The shell of `srun --pty` has all the variables of a step, and a step that it starts inherits SLURM_PTY_PORT.
    let is_in_shell = number("SLURM_PTY_PORT").is_some() && !is_later_task && !is_task_of_a_step();
    // A batch script has SLURM_NTASKS too, but it is task 0 of no step.
    let is_task = number("SLURM_STEP_ID").is_some() || is_later_task;
    let of_slurm = || number("SLURM_STEP_NUM_TASKS").or(number("SLURM_NTASKS").filter(|_| is_task));
    let count = number("OMPI_COMM_WORLD_SIZE").or(number("PMI_SIZE")).or(is_in_shell.then_some(1)).or_else(of_slurm);
    match count {
        _ if number("WARPPLAN_ALONE") == Some(1) => None,
        Some(count) => (count > 1).then_some(count),
        // PMIx gives the number of ranks only through its library.
        None => number("PMIX_RANK").or(number("PMI_RANK")).map(|rank| rank + 1),
    }
}

/// Whether Slurm's task is this process, or a script with no terminal. Either way it is not an interactive shell.
fn is_task_of_a_step(task: u64) -> bool {
    let status = |process: &str| std::fs::read_to_string(format!("/proc/{process}/stat")).ok();
    let is_script = || {
        let own = status(&task.to_string())?;
        let [_state, parent, _group, _session, terminal, ..] = Vec::from_iter(own.rsplit_once(") ")?.1.split(' '))[..]
        else {
            return None;
        };
        Some(terminal == "0" && status(parent)?.contains("(slurmstepd"))
    };
    task == u64::from(std::process::id()) || is_script() == Some(true)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn count(set: &[(&str, u64)], is_task_of_a_step: bool) -> Option<u64> {
        launched(|name| set.iter().find(|each| each.0 == name).map(|each| each.1), || is_task_of_a_step)
    }

    #[test]
    fn a_batch_script_is_one_process_and_a_step_is_several() {
        let count = |set: &[(&str, u64)]| count(set, true);
        assert_eq!(count(&[]), None);
        assert_eq!(count(&[("SLURM_NTASKS", 8), ("SLURM_PROCID", 0)]), None);
        assert_eq!(count(&[("SLURM_NTASKS", 8), ("SLURM_PROCID", 3)]), Some(8));
        assert_eq!(count(&[("SLURM_NTASKS", 8), ("SLURM_STEP_ID", 0), ("SLURM_STEP_NUM_TASKS", 1)]), None);
        assert_eq!(count(&[("SLURM_STEP_NUM_TASKS", 2), ("OMPI_COMM_WORLD_SIZE", 16)]), Some(16));
        assert_eq!(count(&[("SLURM_STEP_NUM_TASKS", 2), ("PMI_SIZE", 16)]), Some(16));
        assert_eq!(count(&[("PMI_SIZE", 4), ("WARPPLAN_ALONE", 1)]), None);
    }

    #[test]
    fn an_interactive_shell_is_alone_and_what_it_launches_is_not() {
        let shell = [
            ("SLURM_PROCID", 0),
            ("SLURM_STEP_ID", 0),
            ("SLURM_STEP_NUM_TASKS", 4),
            ("SLURM_PTY_PORT", 40_000),
            ("PMIX_RANK", 0),
        ];
        let with = |more| [&[more], &shell[..]].concat();
        assert_eq!([count(&shell, false), count(&shell, true)], [None, Some(4)]);
        assert_eq!(count(&with(("SLURM_PROCID", 2)), false), Some(4));
        assert_eq!(count(&with(("OMPI_COMM_WORLD_SIZE", 3)), false), Some(3));
        assert!(is_task_of_a_step(std::process::id().into()) && !is_task_of_a_step(1));
    }

    #[test]
    fn a_rank_of_pmix_may_have_others() {
        assert_eq!([0, 5].map(|rank| count(&[("PMIX_RANK", rank)], false)), [Some(1), Some(6)]);
    }
}
