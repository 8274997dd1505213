# Display advertising as it is sold today: first price, with a floor.
# The average impression is worth about what it costs, and the budget buys an
# eighth of them. Sales bring more demand and readier buyers; lulls, less of both.
auction: first-price
reserve: 5
budget: 7000
conversion_value: 55000
daily_swing: 0.2
drift: 0.1
regimes:
  lull: {price: 0.6, clicks: 0.9, conversions: 0.9}
  usual: {}
  sale: {price: 1.6, clicks: 1.1, conversions: 1.2}
segments:
  news-mobile: {share: 0.35, click_rate: 0.012, conversion_rate: 0.04, price: 18}
  news-desktop: {share: 0.15, click_rate: 0.008, conversion_rate: 0.08, price: 24}
  video-mobile: {share: 0.25, click_rate: 0.02, conversion_rate: 0.04, price: 36}
  shop-mobile: {share: 0.15, click_rate: 0.03, conversion_rate: 0.07, price: 45}
  shop-desktop: {share: 0.1, click_rate: 0.025, conversion_rate: 0.11, price: 60}
rivals: {count: 5, budget: 15000}
