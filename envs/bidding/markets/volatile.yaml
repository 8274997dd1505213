# Second price, but prices lurch between regimes, predictions are poor and conversions are slow.
# Money should wait for the cheap spells.
auction: second-price
reserve: 5
budget: 4000
conversion_value: 55000
conversion_delay: 200
prediction_noise: 1.2
daily_swing: 0.4
drift: 0.2
regime_length: 100
regimes:
  glut: {price: 0.4}
  usual: {}
  squeeze: {price: 2.2}
segments:
  news-mobile: {share: 0.35, click_rate: 0.012, conversion_rate: 0.04, price: 18}
  news-desktop: {share: 0.15, click_rate: 0.008, conversion_rate: 0.08, price: 24}
  video-mobile: {share: 0.25, click_rate: 0.02, conversion_rate: 0.04, price: 36}
  shop-mobile: {share: 0.15, click_rate: 0.03, conversion_rate: 0.07, price: 45}
  shop-desktop: {share: 0.1, click_rate: 0.025, conversion_rate: 0.11, price: 60}
rivals: {count: 5, budget: 22000}
