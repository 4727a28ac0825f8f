//! Turns a value for each target into branches, with one branch for each distinct value.

/// The points that share a value.
pub struct Tier<P, T> {
    pub points: Vec<P>,
    pub value: T,
    /// An expression that holds at these points, given that no later tier's does. Julia, C++ and its preprocessor all
    /// read it.
    pub condition: String,
}

/// Groups the points by value. The tiers are to be tested from the last, and the first is the `else`.
///
/// Each point is also a lower bound, which `bound` writes and `meets(point, bound)` tests. No point may meet the bound
/// of a later one. Whatever lies between or beyond the points gets the value of the last one whose bound it meets.
pub fn tiers<P: Copy, T: PartialEq>(
    values: impl IntoIterator<Item = (P, T)>,
    meets: impl Fn(P, P) -> bool,
    bound: impl Fn(P) -> String,
) -> Vec<Tier<P, T>> {
    let mut tiers: Vec<Tier<P, T>> = Vec::new();
    // The points at which the value changes, each with its tier.
    let mut changes: Vec<(P, usize)> = Vec::new();
    for (point, value) in values {
        let index = tiers.iter().position(|tier| tier.value == value).unwrap_or_else(|| {
            tiers.push(Tier { points: Vec::new(), value, condition: String::new() });
            tiers.len() - 1
        });
        tiers[index].points.push(point);
        if changes.iter().rfind(|(change, _)| meets(point, *change)).map_or(0, |(_, tier)| *tier) != index {
            changes.push((point, index));
        }
    }
    for (index, tier) in tiers.iter_mut().enumerate() {
        let relevant = changes.iter().filter(|(_, other)| *other <= index).skip_while(|(_, other)| *other != index);
        let mut alternatives = Vec::new();
        for (point, other) in relevant {
            if *other == index {
                alternatives.push(bound(*point));
            } else {
                let earlier =
                    if let [only] = &alternatives[..] { only.clone() } else { format!("({})", any(&alternatives)) };
                alternatives = vec![format!("{earlier} && !({})", bound(*point))];
            }
        }
        tier.condition = any(&alternatives);
    }
    tiers
}

/// Joins alternatives, with the parentheses that compilers ask for around `&&`.
fn any(alternatives: &[String]) -> String {
    let needs_group = |text: &String| alternatives.len() > 1 && text.contains("&&");
    itertools::join(alternatives.iter().map(|it| if needs_group(it) { format!("({it})") } else { it.clone() }), " || ")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::languages::Sm;

    const TARGETS: &str = "80 90 90a 100 100f 100a 103 103f 103a 110 110f 110a 120 120f 120a";

    /// The conditions for targets that get the letters of `values`, in the order in which they are tested.
    fn conditions(values: &str) -> Vec<String> {
        let targets = TARGETS.split(' ').map(|name| name.parse::<Sm>().unwrap());
        let tiers = tiers(targets.zip(values.replace(' ', "").chars()), Sm::includes, |sm| sm.to_string());
        tiers[1..].iter().rev().map(|tier| format!("{}: {}", tier.value, tier.condition)).collect()
    }

    #[test]
    fn each_value_has_one_branch() {
        assert_eq!(conditions("e en enn enn enn enn"), ["n: sm_90a || sm_100f || sm_110f || sm_120f"]);
        assert_eq!(conditions("e ee een eee eee een"), ["n: sm_100a || sm_120a"]);
        assert_eq!(conditions("e hh hbb hbb hhh hhh"), ["b: sm_100f", "h: sm_90"]);
    }

    #[test]
    fn a_value_that_comes_back_is_excepted() {
        assert_eq!(conditions("e nn nne nnn eee enn"), ["n: (sm_90 && !(sm_100a) && !(sm_110)) || sm_120f"]);
    }
}
