typedef struct {
    float3 position, velocity;
    float mass;
} Body;

typedef struct {
    float dt, softening;
} Step;

kernel void advance(Step step, uint n, global const Body *before, global Body *after) {
    Body body = before[get_global_id(0)];
    for (uint i = 0; i < n; i++) {
        float3 towards = before[i].position - body.position;
        float inverse = rsqrt(dot(towards, towards) + step.softening);
        body.velocity += towards * (step.dt * before[i].mass * inverse * inverse * inverse);
    }
    body.position += step.dt * body.velocity;
    after[get_global_id(0)] = body;
}
