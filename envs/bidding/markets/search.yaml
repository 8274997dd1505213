# Sponsored search: three slots under generalized second price, and a few rivals who hit back.
auction: gsp
slots: [1, 0.6, 0.35]
reserve: 20
budget: 25000
conversion_value: 25000
quality_spread: 0.4
daily_swing: 0.15
drift: 0.1
regimes:
  usual: {}
  contested: {price: 1.5}
segments:
  brand: {share: 0.1, click_rate: 0.2, conversion_rate: 0.1, price: 110}
  product: {share: 0.4, click_rate: 0.08, conversion_rate: 0.08, price: 110}
  generic: {share: 0.5, click_rate: 0.04, conversion_rate: 0.04, price: 50}
rivals: {count: 4, budget: 80000, spread: 0.3, reaction: 0.03}
