//! Estimates what an agent has cost while its program reports only tokens.

use crate::model::{Agent, Usage};

/// Round prices, in dollars for a million input tokens that are not cached. The first row that has a word of the
/// model's name applies.
const INPUT_PRICES: [(&[&str], f64); 2] =
    [(&["haiku", "flash", "mini", "nano"], 1.0), (&["sonnet", "gpt", "codex", "gemini"], 3.0)];
/// Any other model is taken for a large one, so that a budget is reached too early rather than too late.
const DEFAULT_INPUT_PRICE: f64 = 5.0;
/// A harness counts cached input with the rest. Most of an agent's input is cached, at about a tenth of the price.
const INPUT_WEIGHT: f64 = 0.25;
const OUTPUT_WEIGHT: f64 = 5.0;

/// Adds an estimate to those reports of one process that lack a cost.
pub struct Estimator {
    usd_per_weighted_token: f64,
    /// The process's last report that had a cost. Only the tokens since then are estimated.
    last_priced: Usage,
}

impl Estimator {
    /// `priced_usage` is what the same agent has reported with a cost before, which is better than any table.
    pub fn new(agent: Option<&Agent>, priced_usage: Option<Usage>) -> Self {
        let name = agent.map_or("", |agent| agent.model.as_deref().unwrap_or(&agent.harness));
        Self {
            usd_per_weighted_token: priced_usage.and_then(rate_of).unwrap_or_else(|| input_price(name) / 1e6),
            last_priced: Usage::new(0, 0, Some(0.0)),
        }
    }

    /// Takes the process's total so far, and returns it with an estimate if it has no cost.
    pub fn complete(&mut self, reported: Usage) -> Usage {
        if reported.cost_usd.is_some() {
            self.last_priced = reported;
            return reported;
        }
        let unpriced_tokens = (weighted_tokens(reported) - weighted_tokens(self.last_priced)).max(0.0);
        let estimate = self.last_priced.cost_usd.unwrap_or(0.0) + unpriced_tokens * self.usd_per_weighted_token;
        Usage { estimated_usd: Some(estimate), ..reported }
    }
}

fn weighted_tokens(usage: Usage) -> f64 {
    usage.input_tokens as f64 * INPUT_WEIGHT + usage.output_tokens as f64 * OUTPUT_WEIGHT
}

fn rate_of(usage: Usage) -> Option<f64> {
    Some(usage.cost_usd? / weighted_tokens(usage)).filter(|rate| rate.is_finite())
}

fn input_price(model: &str) -> f64 {
    let model = model.to_lowercase();
    let words: Vec<&str> = model.split(|c: char| !c.is_alphabetic()).collect();
    for (families, price) in INPUT_PRICES {
        if families.iter().any(|family| words.contains(family)) {
            return price;
        }
    }
    DEFAULT_INPUT_PRICE
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_model_is_priced_by_the_whole_words_of_its_name() {
        let prices = ["gpt-5-mini", "gemini-2.5-pro", "anthropic/claude-Sonnet-5", "opus", "other"].map(input_price);
        assert_eq!(prices, [1.0, 3.0, 3.0, 5.0, 5.0]);
    }

    #[test]
    fn only_the_tokens_since_the_last_reported_cost_are_estimated_and_at_the_agents_own_rate() {
        let mut estimator = Estimator::new(None, Some(Usage::new(4, 0, Some(2.0))));
        assert_eq!(estimator.complete(Usage::new(8, 0, None)).estimated_usd, Some(4.0));
        assert_eq!(estimator.complete(Usage::new(8, 0, Some(1.0))), Usage::new(8, 0, Some(1.0)));
        assert_eq!(estimator.complete(Usage::new(12, 0, None)).estimated_usd, Some(3.0));
    }
}
