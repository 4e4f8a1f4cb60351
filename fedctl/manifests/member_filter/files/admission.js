// The admission rules that depend on other objects, which a ValidatingAdmissionPolicy cannot read.
// Each returns a JSON patch or nothing, or throws a refusal.
import api from 'api.js';
import identity from 'identity.js';
import names from 'names.js';
import works from 'works.js';

const AGENT_DEFAULTS = '/api/v1/namespaces/kube-public/configmaps/fedctl-agent-defaults';
const GENERATOR_SECONDS = 600;

async function requireFree(r, name) {
    if (await names.cluster(r, name)) {
        throw api.refusal(`${name} is a member already, and a token admits only new members`);
    }
}

// A plain name has one certificate, ever. A second could not be told from the first.
async function unusedRecord(r, name) {
    const found = await Promise.all([api.get(r, AGENT_DEFAULTS), names.record(r, name)]);
    if (!(found[0] && found[0].data.takesPlainNames)) {
        throw api.refusal('this control plane signed certificates for any name before it had this filter. ' +
            'Use `fedctl register`, or first end those certificates with `fedctl certs rotate-ca`');
    }
    if (found[1] && found[1].data.plainNameIssued) {
        throw api.refusal(`a certificate for ${name} was issued before, and would open this member too. ` +
            'Use `fedctl register`, or choose another name');
    }
    return found[1];
}

async function signingRequest(r, request) {
    const asked = identity.ofSigningRequest(request.object.spec.request), name = identity.memberOf(asked.user);
    if (asked.user === identity.GENERATOR) {
        return [{op: 'add', path: '/spec/expirationSeconds', value: GENERATOR_SECONDS}];
    }
    await requireFree(r, name);
    if (!identity.isPlain(asked.user)) {
        if (asked.user !== `${identity.PREFIX}${name}:${asked.key}`) {
            throw api.refusal('the name in the request must end with the hash of its own key');
        }
        return;
    }
    const binding = await names.binding(r, name);
    if (!names.isRegistering(binding, asked.user)) {
        throw api.refusal(`no registration of ${name} under its plain name is under way`);
    }
    const known = await unusedRecord(r, name);
    if (!request.dryRun) {
        await names.writeRecord(r, name, known, {plainNameIssued: 'true'});
    }
}

// Karmada copies any other namespace to the members, and users put their Secrets there.
async function namespace(r, request) {
    const name = request.object.metadata.name || '';
    const exists = /^[-a-z0-9]+$/.test(name) && await api.get(r, `/api/v1/namespaces/${name}`);
    if (!exists && !name.startsWith('karmada-')) {
        throw api.refusal(`a token may not create the namespace ${name}. Choose a name that starts with karmada-, ` +
            'or have an administrator create it with the label karmada.io/system=true');
    }
}

// karmadactl's role reads every Lease, and lacks the `update` that an agent needs once its endpoint changes.
function agentRules(rules, name) {
    const isOnly = (rule, resource) => api.same(rule.resources, [resource]);
    return (rules || []).reduce((all, rule) => {
        if (isOnly(rule, 'leases') && !rule.resourceNames && api.same(rule.verbs, ['get', 'create', 'update'])) {
            const named = {verbs: ['get', 'update'], resourceNames: [name, `karmada-agent-${name}`]};
            return all.concat(Object.assign({}, rule, {verbs: ['create']}), Object.assign({}, rule, named));
        }
        const lacksUpdate = isOnly(rule, 'clusters') && api.same(rule.verbs, ['get', 'delete']);
        return all.concat(lacksUpdate ? Object.assign({}, rule, {verbs: ['get', 'update', 'delete']}) : rule);
    }, []);
}

async function reserve(r, request, name, user) {
    if (identity.isPlain(user)) {
        await unusedRecord(r, name);
    }
    // Otherwise the API server answers that the binding exists.
    if (!await names.binding(r, name)) {
        const left = await names.namespaced(r, 'rolebindings', name);
        if (left.length) {
            throw api.refusal(`an earlier member named ${name} still has roles; try again in a minute`);
        }
        await (request.dryRun || names.handOver(r, name, user));
    }
    const annotations = {};
    annotations[names.REGISTERING] = user;
    return [{op: 'add', path: '/metadata/annotations', value: annotations}];
}

async function role(r, request) {
    const obj = request.object, kind = request.kind.kind, name = (obj.metadata.name || '').split(':')[2];
    const user = ((obj.subjects || [])[0] || {}).name;
    if (!identity.isName(name) || (kind.endsWith('Binding') && identity.memberOf(user) !== name)) {
        // The policy fedctl-registration refuses these, and says why.
        return;
    }
    await requireFree(r, name);
    if (kind === 'ClusterRole') {
        return [{op: 'add', path: '/rules', value: agentRules(obj.rules, name)}];
    }
    if (kind === 'ClusterRoleBinding') {
        return reserve(r, request, name, user);
    }
    if (kind === 'RoleBinding') {
        const secrets = `/api/v1/namespaces/${request.namespace}/secrets`;
        const found = await Promise.all([
            names.binding(r, name), api.get(r, `${secrets}/${name}`), api.get(r, `${secrets}/${name}-impersonator`),
        ]);
        if (!names.isRegistering(found[0], user)) {
            throw api.refusal(`the name ${name} is reserved by another registration`);
        }
        if (found[1] || found[2]) {
            throw api.refusal(`the namespace ${request.namespace} has a Secret for a member named ${name} already`);
        }
    }
}

// Whoever adds a push member stores its tokens before its Cluster.
async function administratorsSecret(r, request) {
    const secret = request.object.metadata.name || '', name = secret.replace(/-impersonator$/, '');
    if (identity.isName(name) && !request.dryRun && await names.evict(r, name)) {
        await api.call(r, 'DELETE', `/api/v1/namespaces/${request.namespace}/secrets/${secret}`);
    }
}

const RULES = {
    CertificateSigningRequest: signingRequest,
    Namespace: namespace,
    ClusterRole: role,
    ClusterRoleBinding: role,
    Role: role,
    RoleBinding: role,
    Secret: administratorsSecret,
    Work: works.byAgent,
};

async function review(r) {
    const request = JSON.parse(r.requestText).request, response = {uid: request.uid, allowed: true};
    try {
        const patch = await RULES[request.kind.kind](r, request);
        if (patch) {
            response.patchType = 'JSONPatch';
            response.patch = Buffer.from(JSON.stringify(patch)).toString('base64');
        }
    } catch (error) {
        response.allowed = false;
        response.status = api.statusOf(r, error);
    }
    return {code: 200, body: {apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', response}};
}

export default {review};
