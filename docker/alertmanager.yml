# Alerts show on Alertmanager's own page, and go no further.
route:
  receiver: nobody
  group_by: [project, cluster]

receivers:
  - name: nobody
