// An agent reports EndpointSlices in Works of its own, and Karmada sends those on to other members.
// So it may report only for a Service that an administrator has its member export or provide.
import api from 'api.js';
import identity from 'identity.js';

const ID = 'work.karmada.io/permanent-id';
const REPORTED_BY = 'endpointslice.karmada.io/managed-by';
const EXPORTED = 'endpointslice.karmada.io/', PROVIDED = 'multiclusterservice.karmada.io/';
const LABELS = [ID, REPORTED_BY, `${EXPORTED}namespace`, `${EXPORTED}name`, `${PROVIDED}namespace`, `${PROVIDED}name`];
const DNS_LABEL = /^[a-z0-9][-a-z0-9]{0,62}$/;

function manifestsOf(work) {
    return ((work.spec || {}).workload || {}).manifests || [];
}

async function isExported(r, namespace, service, member) {
    const path = `/apis/work.karmada.io/v1alpha2/namespaces/${namespace}/resourcebindings/${service}-serviceexport`;
    const binding = await api.get(r, path);
    return Boolean(binding) && (binding.spec.clusters || []).some(cluster => cluster.name === member);
}

async function isProvided(r, namespace, service, member) {
    const path = `/apis/networking.karmada.io/v1alpha1/namespaces/${namespace}/multiclusterservices/${service}`;
    const found = await api.get(r, path), providers = (found && found.spec.providerClusters) || [];
    return Boolean(found) && (!providers.length || providers.some(cluster => cluster.name === member));
}

// Go reads `Namespace` as `namespace`, so no key may have a twin in another case.
function hasOnlyExactKeys(obj, keys) {
    return Object.keys(obj).every(key => keys.includes(key) || !keys.includes(key.toUpperCase().toLowerCase()));
}

function isSlice(manifest) {
    return manifest.kind === 'EndpointSlice' && manifest.apiVersion === 'discovery.k8s.io/v1' &&
        hasOnlyExactKeys(manifest, ['metadata', 'kind']) && hasOnlyExactKeys(manifest.metadata || {}, ['namespace']);
}

// As when a member leaves, or stops to export a Service.
function onlyTakesAway(work, old) {
    const labels = work.metadata.labels || {}, before = old.metadata.labels || {};
    return Object.keys(labels).every(key => labels[key] === before[key] || key === REPORTED_BY) &&
        (!manifestsOf(work).length || api.same(manifestsOf(work), manifestsOf(old)));
}

async function byAgent(r, request) {
    const work = request.object, old = request.oldObject, member = identity.memberOf(request.userInfo.username);
    const labels = work.metadata.labels || {}, earlier = old ? old.metadata : {};
    const keepsMarks = api.same(work.metadata.annotations, earlier.annotations) &&
        labels[ID] === (earlier.labels || {})[ID];
    if (keepsMarks && old && onlyTakesAway(work, old)) {
        return;
    }
    const slices = manifestsOf(work), prefixes = [EXPORTED, PROVIDED].filter(prefix => labels[`${prefix}name`]);
    const isReport = keepsMarks && prefixes.length && slices.length === 1 && isSlice(slices[0]) &&
        Object.keys(labels).every(key => LABELS.includes(key));
    if (!isReport) {
        throw api.refusal('an agent may write a Work only to report an EndpointSlice');
    }
    for (let index = 0; index < prefixes.length; index++) {
        const prefix = prefixes[index], namespace = labels[`${prefix}namespace`], service = labels[`${prefix}name`];
        const isValid = DNS_LABEL.test(namespace || '') && DNS_LABEL.test(service) &&
            (slices[0].metadata || {}).namespace === namespace;
        const check = prefix === EXPORTED ? isExported : isProvided;
        if (!(isValid && await check(r, namespace, service, member))) {
            throw api.refusal(`no ServiceExport or MultiClusterService in the control plane ` +
                `lets ${member} report the endpoints of ${namespace}/${service}`);
        }
    }
}

export default {byAgent};
