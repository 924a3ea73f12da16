//! What becomes of the nodes that a ring's new list leaves out.

use crate::ring::Nodes;

/// `listed`, with the nodes of `present` that it leaves out and that registered themselves.
///
/// Each of those keeps its place among the nodes that stay, so that sending the same list again
/// changes nothing even where order matters.
pub fn with_unlisted(listed: Nodes, present: &Nodes) -> Nodes {
    // Each unlisted node that stays, after how many of the listed ones that are already present.
    let (mut staying, mut listed_so_far) = (Vec::new(), 0);
    for (id, node) in present {
        if listed.contains_key(id) {
            listed_so_far += 1;
        } else if node.self_registered {
            staying.push((listed_so_far, (id.clone(), node.clone())));
        }
    }

    let mut staying = staying.into_iter().peekable();
    let (mut nodes, mut listed_so_far) = (Nodes::default(), 0);
    for (id, node) in listed {
        while let Some((_, (id, node))) = staying.next_if(|&(after, _)| after == listed_so_far) {
            nodes.insert(id, node);
        }
        listed_so_far += usize::from(present.contains_key(&id));
        nodes.insert(id, node);
    }
    nodes.extend(staying.map(|(_, entry)| entry));
    nodes
}
