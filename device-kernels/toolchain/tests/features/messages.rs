//! Printing, the heap, assertions and panics.

use crate::rig::Rig;
use crate::{SM_90_WITH_MESSAGES, failure, load};

const CUDA_ERROR_ASSERT: u32 = 710;

#[test]
#[ignore = "needs rust-src"]
fn printing_leaves_a_percent_sign_alone() {
    let rig = load("messages");
    rig.run("printing", 1, 1, &[&7u32, &0.257f32]);
    rig.run("printing", 1, 1, &[&0u32, &0f32]);
    assert_eq!(
        rig.device.take_output(),
        "100%d of 7 at 0.26 [7, 7]\n100%d of 0\n"
    );
}

#[test]
#[ignore = "needs rust-src"]
fn the_heap_honours_alignment() {
    assert_eq!(
        load("messages").one_thread::<[u32; 2]>("heap", &[&10u32]),
        [45, 0]
    );
}

#[test]
#[ignore = "needs rust-src"]
fn a_failed_assertion_names_its_values_and_line() {
    load("messages").run("assertions", 1, 1, &[&1u32, &1u32, &2u32]);
    for (b, expected) in [
        (2u32, "a == b (left: 1, right: 2)"),
        (1, "a != c (left: 1, right: 1)"),
    ] {
        let error = failure(&load("messages"), "assertions", &[&1u32, &b, &1u32]);
        assert_eq!(error.code(), CUDA_ERROR_ASSERT);
        assert!(
            error.to_string().contains(expected) && error.to_string().contains("src/messages.rs:"),
            "{error}"
        );
    }
}

#[test]
#[ignore = "needs rust-src"]
fn a_panic_fails_the_launch_and_can_say_why() {
    let index_beyond = |rig: Rig| {
        let values = rig.upload(&[5u32, 6, 7, 8]);
        assert_eq!(
            rig.one_thread::<u32>("indexing", &[&values, &3u64, &2u64]),
            7
        );
        failure(&rig, "indexing", &[&values, &3u64, &3u64, &values]).to_string()
    };
    let plain = index_beyond(load("messages"));
    assert!(plain.contains("trap"), "{plain}");

    let ptx = SM_90_WITH_MESSAGES.only(|kernel| kernel.name() == "indexing");
    assert!(ptx.text().contains(".target sm_90\n"));
    let message = index_beyond(Rig::new(ptx.text()));
    assert!(
        message.contains("the len is 3 but the index is 3") && message.contains("src/messages.rs:"),
        "{message}"
    );
}
