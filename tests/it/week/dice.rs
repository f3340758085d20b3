//! Seeded choices. What can happen next depends on what Foreman has done, so a week cannot be
//! generated beforehand.

use proptest::{
    prelude::Rng,
    test_runner::{RngAlgorithm, TestRng},
};

pub struct Dice(TestRng);

impl Dice {
    pub fn new(seed: u64) -> Self {
        let bytes = seed.to_le_bytes().repeat(4);
        Self(TestRng::from_seed(RngAlgorithm::ChaCha, &bytes))
    }

    pub fn one_in(&mut self, count: usize) -> bool {
        self.below(count) == 0
    }

    /// One of `choices`, or `None` if there is none.
    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> Option<T> {
        (!choices.is_empty()).then(|| choices[self.below(choices.len())].clone())
    }

    /// One of `choices`, each as often as its number says.
    pub fn weighted<T: Copy>(&mut self, choices: &[(usize, T)]) -> T {
        let repeated = choices
            .iter()
            .flat_map(|(weight, choice)| vec![*choice; *weight]);
        self.pick(&repeated.collect::<Vec<_>>()).unwrap()
    }

    fn below(&mut self, count: usize) -> usize {
        self.0.next_u32() as usize % count
    }
}
