use super::arc_map::MappedWriter;
use super::semiring::ZERO;
use super::{Direction, Mapped, NO_ARC, Semiring, shortest_distance};
use crate::{Arc, Fsa, NOT_FINAL, Result};

/// The best path, as a linear graph. It has no states if there is no path.
///
/// The arc map lists the path's arcs in order. It takes the time of [`shortest_distance`].
///
/// # Errors
/// If the start leads to a cycle with a positive score.
pub fn shortest_path(fsa: &Fsa) -> Result<Mapped> {
    let distances = shortest_distance(fsa, Semiring::Tropical, Direction::Forward)?;
    let mut out = MappedWriter::default();
    let ends = distances.ends().filter(|&(_, score)| score > ZERO);
    let Some((end, _)) = ends.reduce(|best, end| if end.1 > best.1 { end } else { best }) else {
        return Ok(out.finish());
    };
    let (mut path, mut arc) = (Vec::new(), distances.best_arc(end));
    while arc != NO_ARC {
        path.push(arc);
        arc = distances.best_arc(fsa.source_of(arc));
    }
    for (next, &arc) in (1..).zip(path.iter().rev()) {
        out.arc(Arc { next, ..fsa.arcs()[arc as usize] }, arc);
        out.end_state(NOT_FINAL)?;
    }
    out.end_state(fsa.final_score(end))?;
    Ok(out.finish())
}
