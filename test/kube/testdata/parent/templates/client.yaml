{{- $etcd := .Values.etcd -}}
{{- $name := printf "%s-etcd" .Release.Name -}}
{{- $domain := printf "%s.svc.%s" .Release.Namespace $etcd.clusterDomain -}}
{{- $endpoints := list (printf "http://%s.%s:%v" $name $domain $etcd.service.port) -}}
{{- if eq .Values.dials "pods" -}}
  {{- $endpoints = list -}}
  {{- range until (int $etcd.replicaCount) -}}
    {{- $endpoints = append $endpoints (printf "%s-%d.%s-headless.%s:%v" $name . $name $domain $etcd.service.port) -}}
  {{- end -}}
{{- end -}}
apiVersion: v1
kind: Pod
metadata:
  name: client
spec:
  terminationGracePeriodSeconds: 0
  containers:
    - name: client
      image: {{ .Values.clientImage | default "none" }}
      command: [sleep, "86400"]
      env:
        - {name: ETCDCTL_ENDPOINTS, value: {{ join "," $endpoints | quote }}}
        {{- if $etcd.auth.rbac.create }}
        - {name: ETCDCTL_USER, value: root}
        - name: ETCDCTL_PASSWORD
          valueFrom:
            secretKeyRef: {name: {{ include "common.names.fullname" .Subcharts.etcd }}, key: etcd-root-password}
        {{- end }}
