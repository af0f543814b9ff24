# What nfd-master serves, as of Node Feature Discovery v0.19.
families:
  - {name: nfd_master_build_info, type: gauge, labels: [version], required: true}
  - {name: nfd_master_node_update_requests_total, type: counter, labels: []}
  - {name: nfd_master_node_updates_total, type: counter, labels: []}
  - {name: nfd_master_node_feature_group_update_requests_total, type: counter, labels: []}
  - {name: nfd_master_node_update_failures_total, type: counter, labels: []}
  - {name: nfd_master_node_labels_rejected_total, type: counter, labels: []}
  - {name: nfd_master_node_extendedresources_rejected_total, type: counter, labels: []}
  - {name: nfd_master_node_taints_rejected_total, type: counter, labels: []}
  - {name: nfd_master_nodefeaturerule_processing_errors_total, type: counter, labels: []}
  - name: nfd_master_nodefeaturerule_processing_duration_seconds
    type: histogram
    labels: [name, node]
    buckets: &rule-time [0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01]

  # Renamed in v0.17.
  - {name: nfd_node_update_requests_total, type: counter, labels: [],
     successor: nfd_master_node_update_requests_total}
  - {name: nfd_node_updates_total, type: counter, labels: [],
     successor: nfd_master_node_updates_total}
  - {name: nfd_node_feature_group_update_requests_total, type: counter, labels: [],
     successor: nfd_master_node_feature_group_update_requests_total}
  - {name: nfd_node_update_failures_total, type: counter, labels: [],
     successor: nfd_master_node_update_failures_total}
  - {name: nfd_node_labels_rejected_total, type: counter, labels: [],
     successor: nfd_master_node_labels_rejected_total}
  - {name: nfd_node_extendedresources_rejected_total, type: counter, labels: [],
     successor: nfd_master_node_extendedresources_rejected_total}
  - {name: nfd_node_taints_rejected_total, type: counter, labels: [],
     successor: nfd_master_node_taints_rejected_total}
  - {name: nfd_nodefeaturerule_processing_errors_total, type: counter, labels: [],
     successor: nfd_master_nodefeaturerule_processing_errors_total}
  - name: nfd_nodefeaturerule_processing_duration_seconds
    type: histogram
    labels: [name, node]
    buckets: *rule-time
    successor: nfd_master_nodefeaturerule_processing_duration_seconds
