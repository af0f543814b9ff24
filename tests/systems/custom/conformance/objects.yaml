- apiVersion: shop.example.com/v1
  kind: Oven
  metadata:
    name: big
    namespace: default
    labels: {tier: gold, app.kubernetes.io/part-of: bakery, env: prod, empty: ""}
    annotations: {example.com/note: "say \"hi\"\\\nbye", unicode: "für 🥖"}
  spec:
    trays: 4
    metadata: {name: inner}
    presets: [180, "200", 220.5]
    ports: {"80": 8080}
    door: {width: 60, hinge: left}
    zones:
      top: {watts: 1k, fuel: gas, fan: {speed: 3}}
      bottom: {watts: 750}
      rear: {fuel: wood}
      plain: 5
    texts:
      bool: true
      int: 12345678901
      float: 0.25
      small: 0.00001234
      large: 1234567.5
      huge: 1.5e+30
      list: [a, 1, null, [b]]
      map: {z: 1, a: {b: false}}
      empty: ""
  status:
    phase: "Off"
    shelves:
      - {id: 1, full: false, heat: {now: "175"}}
      - {id: 2, full: true, heat: {now: 190.5}}
      - {id: 3}
      - {id: 4, heat: {now: lukewarm}}
    sensors:
      unit: kelvin
      core: {value: 450, unit: celsius}
    conditions:
      - {type: Clean, status: Unknown, observedGeneration: 1}
      - {type: Hot, status: "True", lastTransitionTime: "2026-01-01T00:00:10Z", observedGeneration: 2}
      - {type: Open, status: "False", observedGeneration: 3}
    values:
      bool: true
      word_true: "TRUE"
      word_yes: "yes"
      word_no: "No"
      word_unknown: Unknown
      word_other: maybe
      empty: ""
      int: -7
      int_large: 9007199254740993
      float: 2.5
      time: "2026-01-01T00:00:00Z"
      time_fraction: "2026-01-01T00:00:00.999999999Z"
      time_offset: "2026-01-01T02:00:00+02:00"
      time_zero: "0001-01-01T00:00:00Z"
      time_impossible: "2026-02-30T00:00:00Z"
      date: "2026-01-01"
      milli: 250m
      milli_inexact: 9m
      nano: 3n
      kilo: 262144k
      exa: 2E
      binary: 5Gi
      binary_fraction: 1.5Gi
      binary_large: 123456789Ti
      binary_wide: 1000000Ti
      binary_capped: 9Ei
      exponent: "12e3"
      exponent_negative: "5E-2"
      exponent_tiny: "1e-12"
      exponent_huge: "1e400"
      decimal: "0.3"
      decimal_long: "0.12345678901234567890"
      digits: "123456789012345678901234"
      signed: "+007"
      negative: "-1.5k"
      suffix_alone: M
      duration: 5s
      minutes: 10m
      percent: 50%
      percent_fraction: 12.5%
      infinity: -Inf
      nan: NaN
      hexadecimal: "0x1p-2"
      spaced: " 1"
      underscore: "1_000"
      list: [1]
- {apiVersion: shop.example.com/v1, kind: Oven, metadata: {name: bare, namespace: default}}
- apiVersion: shop.example.com/v1
  kind: Oven
  metadata: {name: odd, namespace: default}
  spec: {trays: [2], presets: {"0": 1}, door: shut, zones: [{watts: 3, fuel: [a]}]}
  status: {phase: Melting, shelves: 9, conditions: [7, {type: Hot}], values: 1}
- {apiVersion: shop.example.com/v1, kind: Till, metadata: {name: front, namespace: default}, spec: {cash: 12}}
# A server gives an object in each version that it serves.
- {apiVersion: fleet.example.com/v1, kind: Van, metadata: {name: red, namespace: default}, spec: {wheels: 4}}
- {apiVersion: fleet.example.com/v2, kind: Van, metadata: {name: red, namespace: default}, spec: {wheels: 4}}
- {apiVersion: fleet.example.com/v1, kind: Bike, metadata: {name: blue, namespace: default}, spec: {wheels: 2}}
