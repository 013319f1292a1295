use gpu_ledger_sim::Launch;

use super::{W, each_thread, fold, run_with};
use crate::harness::{Gpu, cuda_ptx, line};

fn descend(depth: u32, above: [W<u32>; 2]) -> W<u32> {
    let own = [above[1], above[0] + above[1]];
    own[depth as usize & 1]
        + if depth > 0 {
            descend(depth - 1, own) + W(1)
        } else {
            own[0]
        }
}

each_thread! { "control":
    collatz = |input, i| {
        let next = |n: &u64| (*n != 1).then(|| if n % 2 == 1 { 3 * n + 1 } else { n / 2 });
        W(std::iter::successors(Some(u64::from(input[i].0 % 1000 + 1)), next).count() as u32 - 1)
    };
    nested_loops = |input, i| {
        let mut sum = W(0);
        for a in (0..input[i].0 as usize % 9).filter(|a| !input[i + a].0.is_multiple_of(3)) {
            for b in (0..20).take_while(|b| !input[a + b + i].0.is_multiple_of(7)) {
                if input[a + b + i].0.is_multiple_of(61) {
                    return !sum;
                }
                sum += (a * b + 1) as u32;
            }
        }
        sum
    };
    switch_table = |input, i| match (input[i], input[i].0 % 9) {
        (x, 0) => x + input[1],
        (x, 1) => (x ^ input[2]) * input[3],
        (x, 2) => x * input[3],
        (x, 3) => x >> 3,
        (x, 4) => input[x.0 as usize % 64],
        (x, 6) => x - input[7],
        _ => W(5),
    };
    irreducible = |input, i| {
        let (mut x, mut n) = (input[i].0 % 100, W(0));
        let mut skip = x % 2 == 1;
        loop {
            if !std::mem::take(&mut skip) {
                n += 2;
                let Some(less) = x.checked_sub(3) else { return n };
                x = less;
            }
            n *= 3;
            if x <= 5 {
                return n;
            }
            x -= 2;
        }
    };
    recursion = |input, i| W([0, 1, 1, 2, 3, 5, 8, 13, 21, 34, 55][input[i].0 as usize % 11]);
    mutual_recursion = |input, i| descend(input[i].0 % 6, [input[i], input[i + 1]]);
    function_pointers = |input, i| {
        let x = input[i + 1];
        [x + x, x * x, !x][input[i].0 as usize % 3]
    };
    virtual_calls = |input, i| W((input[i].0 % 1000).pow(2) / (2 - input[i + 1].0 % 2));
    struct_calls = |input, i| {
        let (x, mut pair) = (input[i].0, [1, -20, 300]);
        pair[x as usize % 3] += 1;
        W(((x % 200) as i32 - 101 + (x % 77) as i32 * 2 + pair[0] * pair[1] + pair[2]) as u32)
    };
}

#[test]
fn struct_parameter() {
    let gpu = Gpu::new("", &cuda_ptx("control"));
    let out = gpu.alloc(40).unwrap();
    let packed = [out, 4, 0x3_0000_0001, 2 << 32 | 1, 4 << 32 | 3, 5];
    gpu.run("struct_parameter", line(1, 10), &packed);
    let expected = (0..10).map(|i| (i % 5 + 1) * 16 + fold(packed[2]).0);
    assert_eq!(gpu.download::<u32>(out, 10), Vec::from_iter(expected));
}

#[test]
fn three_dimensions() {
    let (_, output) = run_with(
        "control",
        "three_dimensions",
        Launch::new([2, 3, 2], [5, 3, 7]),
    );
    let expected = (0..12 * 105).map(|i| i / 105 * 1000 + i % 105 % 32 * 2 + 14);
    assert_eq!(output[..12 * 105], Vec::from_iter(expected));
}
