# Every path form, label form and value conversion. expected.prom is what kube-state-metrics 2.20 served
# for this file and objects.yaml.
apiVersion: anything
kind: CustomResourceStateMetrics
spec:
  resources:
    - groupVersionKind: {group: shop.example.com, version: v1, kind: Oven}
      metricNamePrefix: oven
      errorLogV: 10
      commonLabels: {site: resource, floor: 1.10, customresource_kind: ignored}
      labelsFromPath:
        name: [metadata, name]
      metrics:
        - name: conversions
          help: One series for each notation of a number.
          each: {type: Gauge, gauge: {path: [status, values], labelFromKey: notation}}
        - name: scalar
          each: {type: gauge, gauge: {path: [spec, trays]}}
        - name: absent
          each: {type: GAUGE, gauge: {path: [spec, nothing, here]}}
        - name: absent_as_zero
          help:
          each: {type: Gauge, gauge: {path: [spec, nothing], nilIsZero: yes, valueFrom: ~}}
        - name: list
          each:
            type: Gauge
            gauge: &shelves
              path: [status, shelves]
              valueFrom: [heat, now]
              labelsFromPath: {shelf: [id], absent: [nothing]}
        - name: list_with_zeros
          each: {type: Gauge, gauge: {<<: *shelves, nilIsZero: true}}
        - name: list_of_scalars
          each: {type: Gauge, gauge: {path: [spec, presets], labelsFromPath: {preset: []}}}
        - name: map_entries
          each:
            type: Gauge
            gauge: {path: [spec, zones], valueFrom: [watts], labelFromKey: zone, labelsFromPath: {fuel: [fuel]}}
        - name: map_entries_with_zeros
          each: {type: Gauge, gauge: {path: [spec, zones], valueFrom: [fan, speed], labelFromKey: zone, nilIsZero: true}}
        - name: map_own_key
          each: {type: Gauge, gauge: {path: [spec, door], valueFrom: [width], labelsFromPath: {hinge: [hinge]}}}
        - name: map_own_deep_key
          each: {type: Gauge, gauge: {path: [spec], valueFrom: [door, width]}}
        - name: map_labels_win
          each:
            type: Gauge
            gauge: {path: [status, sensors], valueFrom: [value], labelFromKey: sensor, labelsFromPath: {unit: [unit]}}
        - name: no_path
          each: {type: Gauge, gauge: {valueFrom: [trays], labelFromKey: part}}
        - name: first
          each: {type: Gauge, gauge: {path: [spec, presets, 0]}}
        - name: last
          each: {type: Gauge, gauge: {path: [spec, presets, -1]}}
        - name: beyond
          each: {type: Gauge, gauge: {path: [spec, presets, "7"]}}
        - name: number_as_key
          each: {type: Gauge, gauge: {path: [spec, ports, 80]}}
        - name: lookup_text
          each: {type: Gauge, gauge: {path: [status, conditions, "[type=Hot]", lastTransitionTime]}}
        - name: lookup_number
          each: {type: Gauge, gauge: {path: [status, shelves, "[id=2.0]", heat, now]}}
        - name: lookup_boolean
          each: {type: Gauge, gauge: {path: [status, shelves, "[full=t]", id]}}
        - name: lookup_false_finds_unknown
          each: {type: Gauge, gauge: {path: [status, conditions, "[status=False]", observedGeneration]}}
        - name: conditions
          each:
            type: Gauge
            gauge: {path: [status, conditions], valueFrom: [status], labelsFromPath: {type: [type]}}
        - name: phase
          each:
            type: StateSet
            stateSet: {path: [status, phase], labelName: phase, list: [On, Off, 0, null, Baking]}
        - name: condition
          each:
            type: stateset
            stateSet:
              path: [status, conditions]
              valueFrom: [status]
              labelName: status
              list: [True, False, Unknown]
              labelsFromPath: {type: [type]}
        - name: hinge
          each: {type: StateSet, stateSet: {path: [spec, door], valueFrom: [hinge], labelName: side, list: [left, right]}}
        - name: state_that_is_no_text
          each: {type: StateSet, stateSet: {path: [spec, trays], labelName: trays, list: [4]}}
        - name: texts_info
          each: {type: Info, info: {labelsFromPath: {"text_*": [spec, texts]}}}
        - name: labels_info
          commonLabels: {site: metric, tier: constant}
          labelsFromPath:
            "*": [metadata, labels]
            "*more": [spec, door]
            hinge: [status, phase]
            with-dash: [metadata, namespace]
          each:
            type: Info
            info:
              labelsFromPath:
                "note_*": [metadata, annotations]
                name: [kind]
                equal: [metadata, labels, tier=gold]
                unequal: [metadata, labels, tier=tin]
                "not_a_map_*": [spec, presets]
        - name: list_info
          each: {type: Info, info: {path: [status, shelves], labelsFromPath: {shelf: [id], full: [full]}}}
        - name: map_info
          each: {type: Info, info: {path: [spec, zones], labelFromKey: zone, labelsFromPath: {fuel: [fuel]}}}
        - name: map_itself_info
          each: {type: Info, info: {path: [status, sensors], labelsFromPath: {unit: [unit]}}}
        - name: scalar_info
          each: {type: Info, info: {path: [status, phase], labelsFromPath: {phase: []}}}
        - name: embedded_info
          each: {type: Info, info: {labelsFromPath: {of: [metadata, name]}}}
        - name: no_labels_info
          each: {type: Info, info: {}}

    - groupVersionKind: {group: fleet.example.com, version: "*", kind: "*"}
      labelsFromPath: {name: [metadata, name]}
      metrics:
        - name: wheels
          help: The first help wins.
          each: {type: Gauge, gauge: {path: [spec, wheels]}}

    - groupVersionKind: {group: shop.example.com, kind: Till}
      metricNamePrefix: ""
      metrics:
        - name: till_cash
          commonLabels: {customresource_version: mine}
          each: {type: Gauge, gauge: {path: [spec, cash]}}

    - groupVersionKind: {group: absent.example.com, version: v1, kind: Ghost}
      metrics:
        - name: ghost
          each: {type: Gauge, gauge: {path: [spec, weight]}}
