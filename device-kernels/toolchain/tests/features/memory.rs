//! Shared statics, and atomics on the stack.

use crate::{FEATURES, load};

#[test]
#[ignore = "needs rust-src"]
fn a_pointer_may_lead_to_a_shared_static_or_to_global_memory() {
    let rig = load("shared_statics");
    let values = rig.upload(&Vec::from_iter(1000..1129u32));
    let out = rig.output::<[u32; 3]>(128);
    rig.run("halo", 2, 64, &[&values, &129u64, &out]);
    let expected = (0..128).map(|index| [1000 + index, 2001 + index, 1064 + index / 64 * 64]);
    assert_eq!(rig.download(out), Vec::from_iter(expected));

    let text = FEATURES
        .only(|kernel| kernel.name() == "halo")
        .text()
        .to_owned();
    assert!(text.contains("st.shared.b32"), "{text}");
}

#[test]
#[ignore = "needs rust-src"]
fn each_block_has_its_own_copy_of_each_shared_static() {
    let rig = load("shared_statics");
    let out = rig.output::<[u32; 3]>(3 * 40);
    rig.run("tallies", 3, 40, &[&out]);
    let expected = (0..120).map(|index| [80, index / 40, 100 + index / 40]);
    assert_eq!(rig.download(out), Vec::from_iter(expected));
}

#[test]
#[ignore = "needs rust-src"]
fn an_atomic_works_on_the_stack() {
    let rig = load("stack_atomics");
    let results =
        |start: u32| rig.one_thread::<[u32; 8]>("on_the_stack", &[&start, &rig.upload(&[20u32])]);
    assert_eq!(
        results(2),
        [1, 3, 40, 1, 5, 3 + 8 + 9 + 1, 20 + 25 + 25 + 1, 1]
    );
    assert_eq!(
        results(7),
        [0, 7, -70i32 as u32, 1, 15, 7 + 12 + 12 + 1, 71, 1]
    );
}
