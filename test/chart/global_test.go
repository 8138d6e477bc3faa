//go:build system

package chart

import "testing"

func TestGlobalValuesReachEveryPodAndClaim(t *testing.T) {
	const set = "global.imageRegistry=mirror.example:5000,global.imagePullSecrets={a},global.imagePullSecrets[1].name=b,global.storageClass=fast"
	eachShape(t, func(t *testing.T, args []string) {
		for _, o := range render(t, append([]string{"--set", set}, args...)...) {
			if pod := o.at("spec.template.spec"); pod.value != nil {
				pod.at("containers.0.image").is("mirror.example:5000/autoetcd:dev")
				pod.at("imagePullSecrets").is("[{name: a}, {name: b}]")
			}
			for _, claim := range o.at("spec.volumeClaimTemplates").items() {
				claim.at("spec.storageClassName").is("fast")
			}
		}
	})
	for set, want := range map[string]string{"global.defaultStorageClass=a": "a", "global.defaultStorageClass=a,persistence.storageClass=b": "b"} {
		render(t, "--set", set).workload(t).at("spec.volumeClaimTemplates.0.spec.storageClassName").is(want)
	}
}
