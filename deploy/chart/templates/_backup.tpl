{{- define "autoetcd.backupEnv" -}}
{{- with .Values.backup }}
{{- if .url }}
AUTOETCD_BACKUP: {{ quote .url }}
AUTOETCD_BACKUP_RETENTION: {{ quote .retention }}
AUTOETCD_BACKUP_SNAPSHOT_EVERY: {{ quote .snapshotEvery }}
AUTOETCD_BACKUP_VERIFY_EVERY: {{ quote .verifyEvery }}
{{- end }}
{{- if .keySecret }}
AUTOETCD_BACKUP_KEY: /etc/autoetcd/backup-key/backup.key
{{- end }}
{{- if .caConfigMap }}
AWS_CA_BUNDLE: /etc/autoetcd/backup-ca/ca.crt
{{- end }}
{{- end }}
{{- end }}

{{- define "autoetcd.backupMounts" -}}
{{- with .Values.backup }}
{{- if .volume }}
- name: backup
  mountPath: {{ trimPrefix "file://" .url | clean | quote }}
{{- end }}
{{- if .keySecret }}
- name: backup-key
  mountPath: /etc/autoetcd/backup-key
  readOnly: true
{{- end }}
{{- if .caConfigMap }}
- name: backup-ca
  mountPath: /etc/autoetcd/backup-ca
  readOnly: true
{{- end }}
{{- end }}
{{- end }}

{{- define "autoetcd.backupVolumes" -}}
{{- with .Values.backup }}
{{- if .volume }}
- name: backup
  {{- toYaml .volume | nindent 2 }}
{{- end }}
{{- if .keySecret }}
- name: backup-key
  secret:
    secretName: {{ quote .keySecret }}
    defaultMode: 288 # 0440
    items:
      - key: {{ quote .keySecretKey }}
        path: backup.key
{{- end }}
{{- if .caConfigMap }}
- name: backup-ca
  configMap:
    name: {{ quote .caConfigMap }}
{{- end }}
{{- end }}
{{- end }}

{{- define "autoetcd.validateBackup" -}}
{{- $backup := .Values.backup -}}
{{- $inDirectory := hasPrefix "file://" $backup.url -}}
{{- if and $inDirectory (not $backup.volume) -}}
  {{- fail "a backup.url with file:// needs backup.volume, which is mounted at that directory" -}}
{{- end -}}
{{- if and $backup.volume (not $inDirectory) -}}
  {{- fail "backup.volume needs a backup.url such as file:///backup" -}}
{{- end -}}
{{- if and $inDirectory (eq (trimPrefix "file://" $backup.url | clean) (clean .Values.persistence.mountPath)) -}}
  {{- fail "backup.url names persistence.mountPath; choose another directory, such as file:///backup" -}}
{{- end -}}
{{- if and $backup.credentialsSecret (or $inDirectory (not $backup.url)) -}}
  {{- fail "backup.credentialsSecret needs a backup.url such as s3://bucket/prefix" -}}
{{- end -}}
{{- if and $backup.caConfigMap (not (hasPrefix "s3://" $backup.url)) -}}
  {{- fail "backup.caConfigMap needs a backup.url such as s3://bucket/prefix" -}}
{{- end -}}
{{- if and $backup.keySecret (not $backup.url) -}}
  {{- fail "backup.keySecret needs backup.url" -}}
{{- end -}}
{{- end }}
