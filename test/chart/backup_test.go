//go:build system

package chart

import "testing"

func TestBackupIsOffButARestoreHasRoom(t *testing.T) {
	eachShape(t, func(t *testing.T, args []string) {
		etcd := render(t, args...).pod(t).at("containers.etcd")
		etcd.at("env.AUTOETCD_BACKUP").is("null")
		etcd.at("env.AUTOETCD_BACKUP_RETENTION").is("null")
		etcd.at("env.TMPDIR.value").is(etcd.at("volumeMounts.data.mountPath").value.(string))
	})
}

func TestBackupToS3(t *testing.T) {
	const url = "s3://bucket/etcd?endpoint=https://s3.example:9000&region=r1"
	pod := render(t, "--set", "backup.url="+url, "--set", "backup.credentialsSecret=s3,backup.caConfigMap=roots,backup.keySecret=age,"+
		"backup.keySecretKey=key.txt,backup.retention=1d12h,backup.verifyEvery=0,extraEnvFrom[0].configMapRef.name=more").pod(t)
	etcd := pod.at("containers.etcd")
	etcd.at("env.AUTOETCD_BACKUP.value").is(url)
	etcd.at("env.AUTOETCD_BACKUP_RETENTION.value").is("1d12h")
	etcd.at("env.AUTOETCD_BACKUP_SNAPSHOT_EVERY.value").is("1h")
	etcd.at("env.AUTOETCD_BACKUP_VERIFY_EVERY.value").is(`"0"`)
	etcd.at("envFrom").is("[{secretRef: {name: s3}}, {configMapRef: {name: more}}]")

	etcd.at("env.AUTOETCD_BACKUP_KEY.value").is("/etc/autoetcd/backup-key/backup.key")
	etcd.at("volumeMounts.backup-key.mountPath").is("/etc/autoetcd/backup-key")
	pod.at("volumes.backup-key.secret").is("{secretName: age, defaultMode: 0440, items: [{key: key.txt, path: backup.key}]}")

	etcd.at("env.AWS_CA_BUNDLE.value").is("/etc/autoetcd/backup-ca/ca.crt")
	etcd.at("volumeMounts.backup-ca.mountPath").is("/etc/autoetcd/backup-ca")
	pod.at("volumes.backup-ca.configMap.name").is("roots")
}

func TestBackupToAVolume(t *testing.T) {
	eachShape(t, func(t *testing.T, args []string) {
		pod := render(t, append([]string{"--set", "backup.url=file:///backup/,backup.volume.persistentVolumeClaim.claimName=nfs"}, args...)...).pod(t)
		pod.at("containers.etcd.env.AUTOETCD_BACKUP.value").is("file:///backup/")
		pod.at("containers.etcd.volumeMounts.backup").is("{name: backup, mountPath: /backup}")
		pod.at("volumes.backup").is("{name: backup, persistentVolumeClaim: {claimName: nfs}}")
	})
}
